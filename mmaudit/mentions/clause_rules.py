"""Rules about what the clause does with the thing: deny it, suppose it, or compare with it."""

# ruff: noqa: E501, SIM102

import re

import polars as pl

from mmaudit.mentions import english as en
from mmaudit.mentions.context import AFTER, BEFORE, NEXT, Context, Rule, spaced

# Negation

_DENIES_NOUN = (
    r"(?:no|zero|0|neither|nor|without|sans|minus|lack(?:s|ed|ing)?|missing|(?:free|devoid|empty|clear"
    r"|void|lack|absence|instead|out|short) of|free from|rather than|in place of|as opposed to)"
)
_EVIDENCE = (
    r"(?:(?:any |a |the )?(?:\S+ )?(?:signs?|traces?|evidence|indications?|presence|sight|mention|hint"
    r"|need|use|help|aid) (?:of|for) )"
)
_EXAMPLES = r"(?:(?:\S+ ){1,4}(?:, )?(?:such as|like|including) )"
_DENIED = re.compile(rf" {_DENIES_NOUN} (?:even |either )?{_EVIDENCE}?{_EXAMPLES}?$")
_NOT_DENIAL = re.compile(
    r" (?:(?:a|the) no|out of|short of|(?:no|not) (?:lack|shortage) of|not without) $"
)
_DENIES_VERB = re.compile(
    r" (?:not|never|nobody|nothing|none|no one|no longer|neither|nor|unable|fails?|hardly"
    r"|no (?=\S+ (?:\S+ )?(?:is|are|has|have|\S+ing) ))(?: |(?<= ))"
    r"(?!only|just|far|too far|to mention|unlike|more than|less than|but|except|other than)"
)
_ENDS_DENIAL = re.compile(
    r" (?:except|besides|other than|apart from|aside from|due to|despite|as|with|near|next to|beside|behind) "
)
_PERCEIVES = re.compile(
    r" (?:see|seen|spot|find|show|shows|shown|contain|include|depict|feature|detect|locate|identify"
    r"|make out) $"
)
_IN_VIEW = (
    r"(?:visible|present|seen|shown|pictured|depicted|included|found|spotted|there|here|appear"
    r"|exist|(?:in|within|part of) (?:the|this) (?:image|picture|photo|photograph|scene|frame|shot)"
    r"|in (?:sight|view))"
)
_IS_ABSENT = re.compile(
    r" (?:itself |themselves |, which |that |which )?(?:(?:is|are|was|were|do|does|can|could|seems?|appears?|to|be"
    r"|also|currently|notably|completely|entirely|conspicuously|noticeably|however|,) )*(?:"
    rf"(?:not|no longer|never) (?:(?:be|actually|directly|currently|even|seem|to) )*{_IN_VIEW} (?!to )"
    r"|(?:absent|nowhere|gone|nonexistent|off-screen|off-camera|out of (?:the )?(?:frame|view|sight|shot))"
    r"|(?:missing|lacking) (?:\W|from|in |$)|has left|have left|: (?:none|no|0) )"
)


def _is_negated(mention: Context) -> bool:
    if mention.word_after() in ("-free", "-less"):
        return True
    if _IS_ABSENT.match(mention.rest()):
        return True
    start, first = mention.phrase[0], mention.list_start()
    lead = spaced(mention.before[:first])
    if mention.before[start : start + 1] == ["0"] or (mention.before[start:][:1] == ["zero"]):
        return True
    if (denied := _DENIED.search(lead)) and not _NOT_DENIAL.search(lead):
        return _denial_reaches(mention, denied[0].split()[0], first)
    lead = mention.lead()
    if not (denial := _DENIES_VERB.search(lead)):
        return False
    scope = lead[denial.end() - 1 :]
    if mention.specific and mention.before[start] not in ("one", "many"):
        return bool(_PERCEIVES.search(scope)) or (scope == " " and "none" not in denial[0])
    if mention.before[start : start + 1] == ["many"] or _ENDS_DENIAL.search(
        scope.replace(" such as ", " ")
    ):
        return False
    # "A man who is not smiling rides a horse": a second main verb is outside the denial.
    later = scope.split()[1:]
    if "there" in later or "that" in later or denial[0].strip() in ("no", "none", "neither"):
        return True
    return not any(word in en.VERBS_IN_S or word in ("is", "are") for word in later)


def _denial_reaches(mention: Context, denial: str, first: int) -> bool:
    start, determiner = mention.phrase
    if start == first:
        return determiner != "definite" or denial not in (
            "clear",
            "free",
            "missing",
            "neither",
            "nor",
        )
    link = mention.word_before(start)
    if link in ("or", "nor"):
        return True
    if mention.specific or (determiner == "indefinite" and denial in ("no", "zero")):
        return False  # "no cats and two dogs"
    # After a comma the list must go on: in "without a hat, a man sits" it does not.
    return link != "," or mention.word_after() in en.LINKS | {"", "."}


# Comparison

_LOOKS = en.verbs("look seem appear")
_COMPARED = re.compile(
    r" (?:resembl\w+|mimic\w*|imitat\w+|evok\w+|reminiscent of|akin to|similar (?:in \w+ )?to|unlike"
    r"|compar\w+ (?:to|with)|(?:shape|size|form|style|height|length|weight|look|appearance|illusion"
    r"|impression|colou?r)s? of|(?:shaped|dressed|dressed up|disguised|styled|used|serves?|serving"
    r"|acts?|acting|doubles?|doubling|functions?|functioning|it|them) as|as (?!well|many|few|soon|long as the)\w+ as"
    r"|(?:\w+er|more \w+|less \w+)(?<!other) than|mistaken for|reminds? \w+ of|(?:folded|shaped|cut|carved) into) $"
)


def _is_simile(mention: Context) -> bool:
    following = mention.word_after()
    if following in (
        "-like",
        "-shaped",
        "-sized",
        "-style",
        "-themed",
        "-inspired",
        "shaped",
        "themed",
    ):
        return following[0] == "-" or mention.word_after(1) not in ("like", "as")
    first = mention.list_start()
    lead = spaced(mention.before[:first])
    if mention.word_before(first) == "like":
        return not _like_gives_instance(mention, first - 1)
    if mention.determiner == "definite" or not (compared := _COMPARED.search(lead)):
        return False
    if compared[0].startswith((" it as", " them as")) and en.is_verb(following):
        return False
    subject = mention.before[: first - len(compared[0].split())][-2:]
    return not (
        compared[0].startswith(" resembl") and {"something", "object", "what"} & set(subject)
    )


def _like_gives_instance(mention: Context, like: int) -> bool:
    """ "Utensils like forks" and "what looks like a bottle" do claim the thing."""
    tokens = [
        word for word in mention.before[:like] if word not in (",", "a", "bit", "lot", "much")
    ]
    previous = tokens[-1] if tokens else ""
    if mention.determiner == "definite":
        return True
    if previous in _LOOKS:
        subject = [word for word in tokens[:-1] if word not in en.AUXILIARIES][-2:]
        if mention.word_after() in en.AUXILIARIES or (
            {"what", "it", "this"} & set(subject[-1:])
            and "make" not in spaced(subject)[:5]
            and "making" not in subject
        ):
            return True
        return bool(en.GENERAL_NOUNS.intersection(subject)) or subject == ["that"]
    if previous in en.GENERAL_NOUNS:
        return True
    plural_noun = previous.endswith("s") and not en.is_verb(previous)
    return (plural_noun and mention.list_end() > 0) or (
        plural_noun and mention.list_start() < mention.phrase[0]
    )


# What is not, or not yet, the case

_SUPPOSES = re.compile(
    r" (?:if|unless|whether|imagine|imagining|suppose|supposing|assuming|pretend\w*|in case|as though"
    r"|wish(?:es|ing)?|dream\w* (?:of|about)|think\w* (?:of|about)|consider|recommend|had there been) "
)
_WOULD_DO = re.compile(
    r" (?:would|should|will|must|could|might|may|can) (?:also |easily |even |then |probably |likely |\w+ly )?"
    r"(?:add|use|buy|bring|put|place|get|need|want|fit|hold|accommodate|seat|try|consider|benefit"
    r"|attract|make|require|pose|cause|endanger|carry|serve|ride|take|eat|park|encounter|expect|store"
    r"|be (?:used|improved|enhanced|paired|served|eaten|needed|cut|\w+ed by)|have been \w+ (?:\w+ )?by) "
)
_WOULD = re.compile(
    r" (?:would|should|will) (?!appear|seem|say|guess|see|notice|find|be (?:a|an|the) )"
)
_WANTS = re.compile(
    r" (?:needs?|needing|wants?|wanting|requires?|requiring|expect\w*|adding|await\w*) $"
)
_SUBJECT_WOULD = re.compile(
    r" (?:(?:in|on|at|by|near) the \S+ |here |there )?(?:(?:would|should|will) (?!appear|seem)"
    r"|(?:could|might|may|can|must) (?:also |easily |\w+ly )?(?!be |also |have been |appear|seem|\w+ly )[a-z]+ "
    r"|(?:could|might|may|can) (?:also )?be (?:added|used|needed|useful|helpful|nice|a good|a nice|required|stored|parked here))"
)
_INFERS = re.compile(
    r" (?:suggest|indicat|impl|hint)\w* (?:that |at )?(?:there (?:may|might|could) be )?$"
)


def _is_hypothetical(mention: Context) -> bool:
    lead = mention.lead()
    opener = spaced(mention.before[max(0, mention.clause_start() - 2) : mention.list_start()])
    if supposed := _SUPPOSES.search(opener):
        looks_as_if = re.search(
            r" (?:look|seem|appear)\w* as (?:if|though) ", spaced(mention.before)
        )
        in_doubt = "whether" in supposed[0] and mention.before[mention.phrase[0] :][:1] != ["the"]
        if not looks_as_if and (not mention.specific or in_doubt):
            return True
    if mention.specific and mention.before[mention.phrase[0]] not in ("some", "many", "most"):
        return False
    if _WOULD_DO.search(lead) or _WOULD.search(lead) or _WANTS.search(lead):
        return True
    if lead.startswith((" adding ", " placing ", " having ", " using ")) and en.MODALS.intersection(
        mention.after
    ):
        return True
    if mention.is_subject() or _INFERS.search(lead):
        if _SUBJECT_WOULD.match(mention.rest()):
            return True
    return bool(mention.term.coco_class == "person" and _INFERS.search(lead))


_TOWARDS = re.compile(
    r" (?:wait\w*|look\w*|search\w*|hop\w+|ask\w*|call\w*|watch\w*|shop\w*|beg\w*|hunt\w*) "
    r"(?:\w+ly |(?:at|on|in|by) (?:the|a) (?:\S+ ){1,2}|in line |around |out )?for $"
    r"| in (?:search|need|anticipation) of $| (?:await\w*|arrival of) $"
)
_NOT_PURPOSE = re.compile(
    r" (?:except|save|but|as|pos\w+|car\w+|reach\w+|div\w+|jump\w+|leap\w+|going|lung\w+) for $"
)
_MEANT = re.compile(
    r" (?:used|designed|meant|intended|made|built|place|space|room|spot|area|way|enough|ideal|perfect"
    r"|suitable|wants?|wanting|plans?|planning|hop\w+|waiting|going|how|order|option|opportunity) "
    r"(?:\S+ ){0,4}?to [a-z]+ (?:up |on |in |with |off )?$"
)
_ACTUAL = re.compile(
    r" (?:appears?|appearing|seems?|seeming|next|close|closer|addition|attached|adjacent|due|tr\w+"
    r"|attempt\w*|about|ready|prepar\w+|\w+ing (?:up|out|down|over)) to \S+ $"
)
_SERVES = re.compile(
    r" (?:allow|enabl|invit|encourag|attract|accommodat|welcom|warn|alert|inform|remind|guid|direct"
    r"|help|serv|transport|offer|provid|protect|prevent|entic|assist|cater|appeal|giv|keep)"
    r"(?:e|es|s|ing|ting)? (?:to )?$"
    r"| (?:used|frequented|visited|enjoyed|popular|loved|accessible|available|useful|helpful|appealing"
    r"|inviting|information|guidance|directions?|service|services|seating|shelter|safety|convenience"
    r"|comfort|attention) (?:by|with|among|to|of) $"
    r"| (?:likely|possibly|probably|perhaps|presumably) (?:\S+ ){0,3}?(?:carrying|pick\w* up|drop\w* off"
    r"|belong\w* to|left by|owned by) $"
)


def _is_purpose(mention: Context) -> bool:
    """What something is for, or what is waited for, need not be there."""
    lead = mention.lead()
    if _TOWARDS.search(lead):
        return True
    if mention.term.coco_class in ("bus", "train", "airplane") and re.search(
        r" (?:to|wait\w* to) catch $", lead
    ):
        return True
    if mention.specific and mention.before[mention.phrase[0]] not in (
        "many",
        "multiple",
        "several",
        "all",
        "various",
    ):
        return (
            lead.endswith(" for ")
            and mention.determiner == "counted"
            and not _NOT_PURPOSE.search(lead)
        )
    if lead.endswith(" for "):
        return not _NOT_PURPOSE.search(lead)
    if re.search(
        r" for (?:\w+ing (?:and|or) )?\w+ing (?:up |on |in |with |off )?$", lead
    ) or _MEANT.search(lead):
        return not _ACTUAL.search(lead)
    if mention.determiner != "bare" or not mention.term.plural:
        return False
    if mention.term.coco_class == "person" and _SERVES.search(lead):
        return True
    verb = re.search(r" to (?:\w+ (?:and|or) )?(\w+) (?:up |off )?$", lead)
    return bool(verb and verb[1] in en.BASE_VERBS and not _ACTUAL.search(lead))


_HABIT = (
    r"(?:often|usually|typically|generally|commonly|normally|traditionally|frequently|sometimes|always"
    r"|rarely|seldom|naturally|in general|in the wild|in nature|as a rule|on average|tends? to"
    r"|known (?:for|to|as)|famous for|associated with|popular (?:with|among|for))"
)
_HABIT_BEFORE = re.compile(rf" {_HABIT} ")
_HABIT_OPENS = re.compile(rf" {_HABIT} , ")
_SUBJECT_HABIT = re.compile(
    rf" (?:(?:in|of|on) (?:the |a )?\S+ |(?:like|such as) (?:this|these|those) (?:one )?)?(?:(?:is|are|can|do|have|has|also|be|not|most|very|well) )*{_HABIT} "
)
_SUBJECT_NATURE = re.compile(
    r" (?:love|like|prefer|need|require|live|hate|eat|feed on|come in|grow|use|rely|depend|belong to the"
    r"|symbolize|represent|contain|make (?:good|great)|weigh|hibernate|migrate|have been|enjoy \w+ing"
    r"|(?:is|are) (?:also |very |highly |quite |generally )?(?:native|rich in|high in|good for|used|considered"
    r"|social|intelligent|curious|loyal|friendly|healthy|nutritious|essential|important|useful|popular|able"
    r"|capable|not allowed|not permitted|prohibited|allowed|among|one of|the \w+est"
    r"|(?:an? )?(?:[\w-]+ (?:, |and )?){0,3}(?:animals?|mammals?|creatures?|\w+vores?|pets?|species|predators?|source"
    r"|means|mode|form of|symbol|staple|choice|way|type of|kind of|companions?|fruits?|vegetables?|foods?|tools?))) "
)
_SEEN = re.compile(
    r" (?:in (?:the|this) (?:image|picture|photo|scene|background|foreground)|visible|seen here) "
)


def _is_generic(mention: Context) -> bool:
    start, determiner = mention.phrase
    if mention.specific and mention.before[start] not in ("many", "most", "some", "all"):
        return False
    if mention.before[start : start + 1] in (["most"],) and "of" not in mention.before[start:]:
        return True
    if _HABIT_BEFORE.search(mention.lead()) or _HABIT_OPENS.match(spaced(mention.before)):
        return True
    if (
        re.search(r" (?:where|way|how|which) $", spaced(mention.before[: mention.list_start()]))
        and determiner == "bare"
    ):
        if mention.term.coco_class == "person" and mention.word_after() in en.BASE_VERBS | {"can"}:
            return True
    rest = mention.rest()
    if not mention.is_subject():
        return _object_of_generic(mention)
    if _SUBJECT_HABIT.match(rest):
        return True
    if _SEEN.search(rest):
        return False
    if determiner == "indefinite":
        return rest.startswith((" is a", " can ", " needs ")) and bool(_SUBJECT_NATURE.match(rest))
    return determiner == "bare" and bool(_SUBJECT_NATURE.match(rest))


def _object_of_generic(mention: Context) -> bool:
    """ "Horses love carrots" claims no carrots either."""
    return mention.determiner == "bare" and bool(
        re.search(r" (?:loves?|likes?|prefers?|hates?) (?:to \w+ |\w+ing )?$", mention.lead())
    )


def _is_asked(mention: Context) -> bool:
    return mention.determiner != "definite" or mention.word_before(mention.phrase[0]) in (
        "is",
        "are",
    )


_ASKS_OTHERWISE = re.compile(
    r" (?:would|should|missing|absent|lacking|not|usually|typically|commonly|often|waiting for"
    r"|shape|shaped|resemble|resembles|say|says|written|word|brand|used for|(?:could|might|can) (?:\S+ )?(?:be )?(?:add|use)\w*) "
)


def _answers_otherwise(mention: Context) -> bool:
    """A bare "A fork." claims nothing after "What is missing?"."""
    return bool(_ASKS_OTHERWISE.search(mention.question)) and not any(
        map(en.is_verb, mention.after + mention.before)
    )


def _is_alternative(mention: Context) -> bool:
    start = mention.phrase[0]
    if mention.determiner == "definite" or mention.word_before(start) in ("one", "two"):
        return False
    if mention.word_before(start) == "or":
        noun = mention.word_before(start - 1 - (mention.word_before(start - 1) == ","))
        return (
            noun not in en.COUNTING and noun not in en.COLOURS and mention.is_noun(noun)
        ) or noun == "possibly"
    rest = [word for word in mention.after[:5] if word not in (",", "possibly", "perhaps", "maybe")]
    if rest[:1] != ["or"] or len(rest) < 2 or rest[1] in ("two", "more", "so"):
        return False
    return rest[1] in en.INDEFINITE or rest[1] in ("some", "another") or mention.is_noun(rest[1])


_NEGATORS = (
    "no|not|never|nobody|nothing|none|zero|0|neither|nor|without|sans|minus|lack(?:s|ed|ing)?|missing"
    "|free|devoid|(?:empty|clear|void) of|absence|instead|rather than|in place of|opposed|unable|fails?|hardly"
)
_UNSPECIFIC = ~BEFORE.str.contains(r" (?:the|his|her|its|their|two|three|several|few) $")

RULES = [
    Rule(
        "negated",
        BEFORE.str.contains(rf" (?:{_NEGATORS}) ")
        | AFTER.str.contains(
            r" (?:not|never|no longer|absent|nowhere|gone|nonexistent|missing|lacking|out of|ha(?:s|ve) left"
            r"|off-\w+|-free|-less|: (?:none|no|0)) "
        ),
        _is_negated,
    ),
    Rule(
        "simile",
        BEFORE.str.contains(
            r" (?:like|unlike|than|resembl[a-z]+|mimic[a-z]*|imitat[a-z]+|evok[a-z]+|reminiscent|akin|similar|compar[a-z]+"
            r"|mistaken|reminds?|into|(?:shape|size|form|style|height|length|weight|look|appearance|illusion"
            r"|impression|colou?r)s? of|(?:[a-z]+ed|up|it|them|serv[a-z]+|act[a-z]*|doubl[a-z]+|function[a-z]*|as [^w ][a-z]+|as w(?:ide|hite|arm)) as) "
        )
        | NEXT.str.contains(r"^-|^shaped|^themed"),
        _is_simile,
    ),
    Rule(
        "purpose",
        BEFORE.str.contains(r" (?:for|await[a-z]*|(?:search|need|anticipation|arrival) of) ")
        | (
            _UNSPECIFIC
            & BEFORE.str.contains(r" to (?:[a-z]+ (?:and|or) )?[a-z]+ (?:\S+ ){0,4}$")
            & ~BEFORE.str.contains(r" (?:next|addition|close|closer) to ")
        )
        | BEFORE.str.contains(" to catch ")
        | (pl.col("person") & pl.col("plural") & _UNSPECIFIC),
        _is_purpose,
    ),
    Rule(
        "generic",
        _UNSPECIFIC
        & (
            BEFORE.str.contains(rf" (?:{_HABIT}|most|where|way|how|loves?|likes?|prefers?|hates?) ")
            | AFTER.str.contains(rf" {_HABIT} ")
            | (
                BEFORE.str.contains(
                    r"(?:^|[,:;]| that| as| since| because| and| but) (?:[a-z]+ )?$"
                )
                & AFTER.str.contains(
                    r"^(?: and [a-z]+)? (?:is a|are |is [a-z]+ |love|like|prefer|need|require|live|hate|eat|feed|come|grow|use|rely|depend|belong|symbolize|represent|contain|make|weigh|hibernate|migrate|have been|enjoy )"
                )
            )
        ),
        _is_generic,
    ),
    Rule(
        "hypothetical",
        _UNSPECIFIC
        & (
            BEFORE.str.contains(
                r" (?:if|unless|whether|imagin[a-z]+|suppos[a-z]+|assuming|pretend[a-z]*|in case|though|wish[a-z]*|dream[a-z]*|think[a-z]*"
                r"|consider|recommend|had there|would|should|will|must|could|might|may|can [a-df-rt-z][a-z]+|can s(?:eat|erve|tore)|can e[a-z]+|need[a-z]*|want[a-z]*|requir[a-z]+|expect[a-z]*"
                r"|(?:suggest|indicat|impl|hint)[a-z]*) |^ (?:adding|placing|having|using) "
            )
            | AFTER.str.contains(
                r"^(?: \S+){0,4} (?:would|should|will|could|might|may|must|can (?:[^ab ]|be (?:added|used|needed|stored)|b[^e]|a[^l]))"
            )
        ),
        _is_hypothetical,
    ),
    Rule("hypothetical", pl.col("question") != "", _answers_otherwise),
    Rule("question", pl.col("asks"), _is_asked),
    Rule(
        "alternative",
        BEFORE.str.contains(r" or (?:\S+ ){0,3}$") | AFTER.str.contains(r"^ (?:, )?or "),
        _is_alternative,
    ),
]
