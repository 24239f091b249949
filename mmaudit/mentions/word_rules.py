"""Rules about the word itself: its sense, its part of speech, and compounds that it is in."""

# ruff: noqa: E501, RUF007

import re

import polars as pl

from mmaudit.mentions import english as en
from mmaudit.mentions.context import AFTER, BEFORE, NEXT, Context, Rule, spaced

LIVING = en.ANIMALS | {"person"}
_MADE_TO_SIZE = en.words("car truck bus train airplane boat motorcycle")
_SUBJECTS = en.words("i you he she we they who not never") | en.MODALS
_PEOPLE = en.nouns("person man woman child kid boy girl skier friend")
_SHADES = en.words(
    "bright dark deep light pale vivid vibrant neon burnt warm soft fiery rich fluorescent mostly "
    "predominantly painted colored coloured dyed glows glowing turns turning turned in wearing"
)
_ASKS_COLOUR = re.compile(r" (?:colou?r|hue|shade)")
_COLOUR_LIST = re.compile(r" (?:colou?rs?|hues|shades?|tones|palette|pops?|splash|hints?|touch) ")
_FOOD = re.compile(
    r" (?:fruit|apple|banana|lemon|lime|grape|pear|peach|berr|strawberr|kiwi|melon|eat|peel|slice|juic)"
)
_DEVICES = en.nouns(
    "laptop computer phone iphone logo keyboard mouse monitor watch tv remote device"
)
_PICTURES = en.nouns("picture photo photograph image portrait silhouette outline")
_HOLDS_PICTURE = re.compile(
    r" (?:with|has|have|having|bears?|bearing|holds?|holding|displaying|includes?) $"
)
_SHOWN_ON = re.compile(
    r" (?:framed?|walls?|hangs?|hanging|hung|screens?|monitor|tv|television|billboard|magazine"
    r"|t-shirt|printed|displayed|taped|pinned) "
)
_PUT_ON = (
    r"(?:painted|printed|drawn|embroidered|engraved|etched|carved|depicted|stenciled|pictured)"
)
_IS_PUT_ON = re.compile(rf" (?:is |are |that is |that are )?{_PUT_ON} (?:on|onto|into) ")
_A_LIKENESS_SHOWS = re.compile(
    r" (?:painting|poster|mural|drawing|billboard|logo|sticker|artwork|tattoo|cartoon|sculpture"
    r"|statue|graffiti)s? (?:on the \S+ )?(?:that |which )?"
    r"(?:depict|show|portray|featur|represent)(?:e?s|ing|e)? $"
)
_IS_A_LIKENESS = re.compile(
    r" (?:is|are) (?:just |only |actually )?(?:a )?(?:toy|statue|figurine)s? \W"
)
_QUOTED = re.compile(
    r" (?:words?|reads?|reading|says?|saying|named|called|titled|labell?ed|spells?) "
)


def _is_colour(mention: Context) -> bool:
    previous, following = mention.word_before(), mention.word_after()
    if mention.term.plural:
        return bool({previous, mention.word_before(len(mention.before) - 1)} & _PLURAL_COLOURS) or (
            following in en.LINKS and mention.word_after(1) in _PLURAL_COLOURS
        )
    if following in ("slice", "slices", "wedge", "wedges", "half", "halves", "segments", "fruit", "fruits"):  # fmt: skip
        return False
    if previous.endswith("-") or following.startswith("-"):
        return True
    if mention.question:
        return bool(_ASKS_COLOUR.search(mention.question)) or not (
            mention.determiner != "bare" or _FOOD.search(mention.question)
        )
    if following in en.LINKS:
        item = mention.word_after(2 if mention.word_after(1) in en.LINKS else 1)
        if item in en.COLOURS and not _FOOD.match(f" {mention.word_after(2)}"):
            return True
        # "an orange, fluffy cat"
        if (
            following == ","
            and item.endswith(("y", "ed"))
            and mention.is_noun(mention.word_after(2))
        ):
            return not _FOOD.match(f" {item}")
    elif mention.is_noun(following) or (following in en.BASE_VERBS and following != "sit"):
        return True
    elif en.is_inflected(following) and mention.is_noun(mention.word_after(1)):
        return True  # "an orange striped cat"
    elif following in ("one", "ones"):
        return True
    sentence = spaced(mention.before + mention.after)
    if previous in en.LINKS and mention.word_before(len(mention.before) - 1) in en.COLOURS:
        return True
    if mention.determiner != "bare" and previous not in _SHADES:
        return following == "of" or previous in ("is", "are")
    if previous in en.BE or _COLOUR_LIST.search(sentence):
        return True
    # Without an article it is a fruit only among fruit: "a bowl of apple, orange and kiwi".
    return (previous in _SHADES and mention.determiner == "bare") or not _FOOD.search(sentence)


_PLURAL_COLOURS = en.nouns(" ".join(en.COLOURS - {"green"})) - en.COLOURS


def _has_other_sense(mention: Context) -> bool:
    sense = mention.term.sense
    if sense is None:
        return False
    before, after = mention.before, mention.after
    if before and before[-1].endswith("-"):
        before = [*before[:-1], before[-1][:-1].rpartition("-")[2]]
    if after and after[0].startswith("-"):
        after = [after[0][1:], *after[1:]]
    for n in (1, 2, 3):
        if " ".join(before[-n:]) in sense.not_after or " ".join(after[:n]) in sense.not_before:
            return True
    if sense.not_with or sense.only_with:
        tokens = [*before, *after, *mention.question.split()]
        around = {*tokens, *map(" ".join, zip(tokens, tokens[1:], strict=False))}
        if not sense.not_with.isdisjoint(around):
            return True
        if sense.only_with and sense.only_with.isdisjoint(around):
            return True
    if sense.part_of and _is_part(mention, sense.part_of):
        return True
    return any(_TRAITS[trait](mention) for trait in sense.traits if trait in _TRAITS)


def _is_part(mention: Context, wholes: set[str]) -> bool:
    """ "The train's cars", "the cars of the train", "a train with six cars"."""
    if mention.word_after() in ("of", "on") and not wholes.isdisjoint(mention.after[1:4]):
        return mention.word_after() == "of" or mention.term.plural
    tokens = mention.before
    whole = next((i for i in reversed(range(len(tokens))) if tokens[i] in wholes), None)
    if whole is None:
        return False
    between = spaced(tokens[whole + 1 :])
    if mention.determiner == "definite" and re.search(r" (?:its|'s) (?:\S+ ){0,2}$", between):
        return True
    if re.search(r" (?:parked|road|street|lot|driving) ", between + spaced(mention.after[:6])):
        return False
    if mention.term.text == "bowl":
        return (
            mention.word_before(mention.phrase[0]) in ("in", "inside", "into") and mention.specific
        )
    owns = r"(?:with|has|have|pull\w*|haul\w*|(?:consist\w*|made up|composed|comprised) of)"
    beside = r" (?:near|next|beside|by|behind|and a|and two|and several) "
    return bool(re.match(rf"(?: \S+){{0,6}}? {owns} (?:\S+ ){{0,5}}$", between)) and not re.search(
        beside, between
    )


def _is_adjective(mention: Context) -> bool:
    if mention.term.plural:
        return False
    following = mention.word_after()
    if mention.determiner == "bare":
        listed = mention.word_before(mention.phrase[0]) in en.LINKS | {"", "with"}
        predicate = not en.BE.isdisjoint(mention.before[-4:]) or mention.word_before() in _LINKING
        if predicate or (not listed and mention.term.text == mention.word_before() + "x"):
            return (
                not listed
                or mention.word_before(len(mention.before) - 1) not in mention.vocabulary.terms
            )
    if following in en.LINKS:  # "a remote, snowy area", "male and female lions"
        item, noun = mention.word_after(1), mention.word_after(2)
        other = mention.vocabulary.terms.get(item)
        describes = item.endswith(("y", "ed", "al", "ful", "ne", "et", "ic", "ous", "ate"))
        return describes and other is None and mention.is_noun(noun)
    return following.endswith("ed") and mention.is_noun(mention.word_after(1))


_LINKING = en.verbs("look seem appear feel remain")


def _is_animal(mention: Context) -> bool:
    """Whether "baby", "mother" or "adult" is said of an animal."""
    if mention.word_after() in en.ANIMALS or mention.word_before() in en.ANIMALS:
        return True
    tokens = [*mention.before, *mention.after, *mention.question.split()]
    classes = {
        t.coco_class for word in tokens if (t := mention.vocabulary.terms.get(word)) and not t.sense
    }
    animals = (classes | set(tokens)) & en.ANIMALS
    if "teddy" in tokens or "stuffed" in tokens:
        animals -= {"bear", "bears", "animal", "animals"}
    if not animals:
        return False
    start = mention.phrase[0]
    if mention.before[start : start + 1] in (["its"], ["her"], ["their"], ["his"]):
        owners = mention.before[:start]
        return _PEOPLE.isdisjoint(owners) or mention.before[start] == "its"
    if "person" in classes or _HUMAN_ACTS.search(spaced(mention.after)):
        return False
    # People and pets often share a picture, so these need more than the animal's name.
    if animals <= {"dog", "dogs", "cat", "cats", "horse", "horses", "bird", "birds"}:
        return (
            mention.word_after(mention.list_end() - 1) in animals and mention.word_after(1) in _KIN
        )
    return True


_KIN = en.words("baby adult female male young")
_HUMAN_ACTS = re.compile(
    r"^(?: \S+){0,4}? (?:rid(?:es?|ing)|pet(?:s|ting)?|wear\w*|hold\w*|point\w*|photograph\w*"
    r"|(?:watch\w*|feed\w*|look\w* at) (?:an?|the|two|some)) "
)


def _is_brand(mention: Context) -> bool:
    return not mention.term.plural and mention.word_after() in _DEVICES


def _is_sport(mention: Context) -> bool:
    """ "A baseball" is a ball, but "playing baseball" and "a game of baseball" name none."""
    if mention.term.plural:
        return False
    following = mention.word_after()
    return mention.determiner == "bare" or mention.is_noun(following) or following in en.PARTS


_TRAITS = {"adjective": _is_adjective, "kin": _is_animal, "brand": _is_brand, "sport": _is_sport}


def _is_verb(mention: Context) -> bool:
    """ "They train daily", "the sun sinks", "trees bear fruit"."""
    text, previous, following = mention.term.text, mention.word_before(), mention.word_after()
    if previous in _SUBJECTS and not (previous == "not" and mention.term.plural):
        return True
    if text in en.AUXILIARIES:
        return mention.determiner == "bare" or (
            previous not in en.DETERMINERS
            and (following in en.BASE_VERBS or following in ("be", "also", "not"))
        )
    takes_object = following in en.DEFINITE - {"that", "'s"} or following in (
        "a",
        "an",
        "them",
        "it",
    )
    if previous == "to":
        after_place = mention.word_before(len(mention.before) - 1) in ("next", "close", "attached")
        return not after_place and (takes_object or not mention.term.plural)
    if previous in en.DETERMINERS or not previous:
        return False
    if takes_object:
        return True
    if previous in en.FUNCTION_WORDS:
        return False
    if mention.term.plural:  # a verb in -s follows a singular subject: "a man skis downhill"
        subject = previous in _PEOPLE or previous in (
            "sun",
            "boat",
            "ship",
            "plane",
            "athlete",
            "team",
        )
        one = (
            "a" in mention.before[mention.phrase[0] :]
            or "an" in mention.before[mention.phrase[0] :]
        )
        return subject or (
            one
            and mention.word_before() != "of"
            and "of" not in mention.before[-3:]
            and "few" not in mention.before[-3:]
            and "couple" not in mention.before[-3:]
        )
    plural_subject = previous in _PEOPLE - {"man", "woman"} or (
        previous.endswith("s")
        and not previous.endswith(("ss", "us", "is", "'s"))
        and previous not in en.VERBS_IN_S
    )
    return (
        plural_subject
        and (previous.endswith("s") or previous in ("people", "men", "women", "children"))
        and previous not in ("sports", "christmas", "kids")
    )


def _is_modifier(mention: Context) -> bool:
    """Whether the mention only describes the next noun, as in "train station"."""
    term, following = mention.term, mention.word_after()
    if following == "'s" or (following == "'" and term.plural):
        return _owns_in_general(mention)
    if following.startswith("-"):
        return following[1:] not in ("drawn", "filled", "lined", "covered", "topped", "laden")
    if term.plural and term.text not in ("people", "kids", "luggage", "baggage", "cattle"):
        return False
    if following in ("and", "or") and not term.plural:
        return _shares_head(mention)
    if not _compound_with(mention, following):
        return False
    if term.coco_class == "person" and not (term.sense or term.text in _PERSON_MODIFIERS):
        return following in mention.vocabulary.terms or following in _PERSON_HEADS
    head = mention.vocabulary.terms.get(following)
    if head and head.categories == term.categories:
        return True  # "pickup truck" is one mention
    if head and term.coco_class in _LISTED and head.coco_class in _LISTED:
        return mention.word_after(1) not in en.LINKS or (following in en.PARTS and False)
    return not _shows_whole(mention, following)


_PERSON_MODIFIERS = en.nouns(
    "passenger pedestrian tourist commuter customer visitor cowboy child kid student driver rider "
    "biker chef spectator soldier firefighter vendor shepherd teen toddler girl player people"
)
_PERSON_HEADS = en.nouns("cave scout band shop outfit uniform gear hat boot statue")
_LISTED = en.words("toilet sink microwave oven refrigerator fork knife spoon couch chair")


def _compound_with(mention: Context, following: str) -> bool:
    if following in en.PARTS and not en.is_verb(following):
        return True
    if not (en.can_head_compound(following) or following in mention.vocabulary.terms):
        return False
    if following in en.FUNCTION_WORDS:
        return False
    if not en.is_verb(following) and not following.endswith("s"):
        return True
    then = mention.word_after(1)
    if following.endswith("ing") or following in ("set", "cut"):
        return then in (
            "",
            ".",
            ",",
            "is",
            "are",
            "area",
            "lot",
            "sign",
            "rack",
            "spot",
            "space",
        ) or (
            following in _NOUNS_IN_ING
            and then not in en.DETERMINERS
            and then not in ("down", "up", "off")
        )
    if not following.endswith("s") or following.endswith("ss"):
        # A verb without -s has several subjects: "a man and a dog walk".
        several = mention.list_start() < mention.phrase[0] and mention.is_subject()
        watched = mention.word_before(mention.phrase[0]) in _WATCHING
        return not (several or watched or mention.term.plural) or (
            following in ("stop", "park") and then not in en.PREPOSITIONS
        )
    # "The bus stops" is a sentence or a compound, but "a bus stops" is a sentence.
    start, determiner = mention.phrase
    if determiner == "indefinite" or mention.before[start : start + 1] in (
        ["one"],
        ["this"],
        ["another"],
        ["each"],
    ):
        return False
    if not en.is_verb(following):
        return then not in en.DETERMINERS
    if then in en.AUXILIARIES:
        return True
    return not mention.is_subject() or (determiner in ("bare", "counted") and start > 0)


_NOUNS_IN_ING = en.words(
    "topping filling icing frosting bedding clothing seating packaging setting"
)
_WATCHING = en.verbs("watch see let help make")


def _shows_whole(mention: Context, head: str) -> bool:
    """Whether a compound such as "truck bed" or "pizza slice" puts the thing in the picture."""
    if mention.term.coco_class == "person":
        return head in en.nouns("face hand head figure")
    if head in _ONLY_WITH:
        return mention.term.coco_class in _ONLY_WITH[head]
    if mention.term.text == "computer":
        return head in ("setup", "setups", "system", "systems", "workstation")
    return head in en.PARTS


_ONLY_WITH = {
    form: frozenset(classes.split(", "))
    for heads, classes in {
        "bed": "truck",
        "bowl tank": "toilet, sink",
        "car": "train",
        "tower": "clock",
        "pie topping": "pizza",
        "area": "sink",
        "tray holder": "",
        "setting": "dining table",
        "stick": "carrot",
        "keyboard monitor": "laptop, tv",
        "seat": "toilet, bicycle, motorcycle, bench, chair, couch, bus, train, airplane",
        "mix": "dog",
        "figure": "",
    }.items()
    for form in en.nouns(heads)
}


def _shares_head(mention: Context) -> bool:
    """ "Bus and train stations", "a ham and turkey sandwich": both words describe one noun."""
    second, head = mention.word_after(1), mention.word_after(2)
    other = mention.vocabulary.terms.get(second)
    if other is None or other.plural or f"{second} {head}" in mention.vocabulary.terms:
        return False
    if mention.determiner != "bare" or head in en.PARTS or en.is_verb(head):
        return False
    return en.can_head_compound(head) and head not in mention.vocabulary.terms


def _owns_in_general(mention: Context) -> bool:
    """ "A child's drawing" and "the men's room" need no child or man."""
    owned = set()
    for word in mention.after[1:4]:
        if word in en.FUNCTION_WORDS:
            break
        owned.add(word)
    if mention.term.text in (
        "children",
        "men",
        "women",
        "kids",
        "ladies",
        "driver",
        "chef",
        "farmer",
        "farmers",
        "baker",
    ):
        return bool(owned & (en.BELONGINGS | en.LIKENESSES | {"side"})) or (
            mention.determiner == "bare" and not owned & en.PARTS
        )
    return not mention.specific and bool(owned & (en.BELONGINGS | en.LIKENESSES))


def _is_likeness(mention: Context) -> bool:
    following = mention.word_after()
    term = mention.term
    start = mention.phrase[0]
    described = mention.before[start:]
    living = term.coco_class in LIVING
    if term.coco_class != "teddy bear":
        if following.lstrip("-") in en.LIKENESSES and (
            (not term.plural and _compound_with(mention, following.lstrip("-")))
            or (following in ("painting", "drawing") and not living)
        ):
            return True
        made = en.LIKENESS_ADJECTIVES.intersection(described)
        if living and (made - {"miniature"} or en.MATERIALS.intersection(described[-2:])):
            return not (made == {"toy"} and term.text in ("poodle", "terrier"))
        if made & {"toy", "cartoon", "fake", "lego", "animated", "origami"}:
            return True
        if term.coco_class in _MADE_TO_SIZE and mention.word_before() in (
            "model",
            "paper",
            "miniature",
        ):
            return True
    first = mention.list_start()
    if mention.word_before(first) == "of" and first > 1:
        source = mention.before[first - 2]
        if source in en.LIKENESSES - {"model", "models", "pattern", "design", "theme", "depiction"}:
            return True
        if source in _PICTURES and source not in ("silhouette", "silhouettes", "outline"):
            return _picture_within(mention, first - 2)
        if source in ("model", "models", "pattern", "design") and mention.determiner != "definite":
            return mention.determiner == "indefinite" or source == "pattern"
    rest = mention.rest()
    return bool(
        _IS_PUT_ON.match(rest)
        or _IS_A_LIKENESS.match(rest)
        or _A_LIKENESS_SHOWS.search(mention.lead())
    )


def _picture_within(mention: Context, noun: int) -> bool:
    """Whether "a picture of" is a picture in the scene, and not the image itself."""
    start, determiner = mention.phrase_ending_at(noun)
    lead = spaced(mention.before[:start])
    if determiner == "definite" and "framed" not in mention.before:
        return False
    if re.search(r" (?:tak\w+|took|snap\w*|captur\w+) $", lead):
        return False
    if _HOLDS_PICTURE.search(lead) or _SHOWN_ON.search(spaced(mention.before)):
        return True
    if re.search(r" (?:image|photo|picture|this|it) (?:\S+ ){0,2}$", lead):
        return False
    hung = re.search(
        r" (?:hangs?|hung|is (?:hanging|displayed|printed)|on (?:the|a) wall|on it) ",
        spaced(mention.after),
    )
    return bool(hung) or mention.before[noun].endswith("s")


def _is_written(mention: Context) -> bool:
    """Words on a sign are text: a sign that reads "Dogs welcome"."""
    if mention.word_before() in ("word", "words"):
        return True
    quotes = [index for index, token in enumerate(mention.before) if token == '"']
    if len(quotes) % 2 == 0:
        return False
    lead = spaced(mention.before[: quotes[-1]])
    if re.search(
        r" (?:caption|description|described|be|is|:) (?:\S+ ){0,3}$", lead
    ) and not _QUOTED.search(lead):
        return False
    return lead != " " and '"' in mention.after


_PLAIN_NEXT = (
    (en.FUNCTION_WORDS | en.AFTER_NOUNS | en.BASE_VERBS | en.VERBS_IN_S | en.PAST_FORMS | {""})
    - en.COMPOUND_HEADS
    - {"'s", "'"}
)
_MAY_BE_HEAD = ~NEXT.is_in(_PLAIN_NEXT) & ~NEXT.str.contains(en.INFLECTED) | NEXT.is_in(
    en.COMPOUND_HEADS
)
_LIKENESS_CUE = en.any_of(en.LIKENESS_ADJECTIVES | {"model", "paper"})

RULES = [
    Rule("colour", pl.col("colour"), _is_colour),
    Rule("other sense", pl.col("ambiguous"), _has_other_sense),
    Rule("verb", pl.col("verb"), _is_verb),
    Rule(
        "likeness",
        BEFORE.str.contains(
            rf" (?:{_LIKENESS_CUE}|{en.any_of(en.LIKENESSES | _PICTURES)} of"
            r"|(?:painting|poster|mural|drawing|billboard|logo|sticker|artwork|tattoo|cartoon"
            r"|sculpture|statue|graffiti)s?) "
        )
        | (pl.col("living") & BEFORE.str.contains(rf" {en.any_of(en.MATERIALS)} (?:\S+ )?$"))
        | NEXT.str.strip_prefix("-").is_in(en.LIKENESSES)
        | AFTER.str.contains(rf" (?:{_PUT_ON}|toys?|statues?|figurines?) "),
        _is_likeness,
    ),
    Rule(
        "modifier",
        _MAY_BE_HEAD | (~pl.col("plural") & AFTER.str.contains(r"^ (?:and|or) [a-z]+ [a-z]+s ")),
        _is_modifier,
    ),
    Rule("written text", BEFORE.str.contains(r' (?:"|words?) '), _is_written),
]
