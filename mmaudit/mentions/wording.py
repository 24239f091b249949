"""Asking for an object in grammatical English."""

import re

from mmaudit.mentions.inflection import looks_plural

_PAIRS = re.compile(
    r"\b(?:skis|scissors|\w*glasses|spectacles|goggles|binoculars|\w*pants|trousers|jeans|shorts"
    r"|tights|leggings|overalls|pajamas|pliers|tongs|tweezers|shears|headphones|earphones|shoes"
    r"|boots|socks|gloves|chopsticks|handcuffs|trunks)$"
)
_PIECES = re.compile(
    r"\b(?:broccoli|bread|toast|sushi|furniture|luggage|baggage|clothing|equipment|bacon)$"
)
_UNCOUNTED = re.compile(
    r"\b(?:water|grass|snow|sand|dirt|mud|gravel|fog|smoke|sky|hair|food|seafood|rice|pasta|milk"
    r"|juice|wine|coffee|tea|soup|cheese|butter|meat|beef|lettuce|celery|asparagus|spinach|corn"
    r"|popcorn|garlic|ginger|honey|jam|sauce|salsa|hummus|cream|yogurt|oil|alcohol|soap|shampoo"
    r"|toothpaste|paper|foil|tape|money|jewelry|footwear|swimwear|underwear|silverware|tableware"
    r"|cutlery|cabinetry|wood|hay|foliage|vegetation|trash|garbage|graffiti|text)$"
)
_ALWAYS_PLURAL = re.compile(r"\b(?:people|men|women|children|cattle|feet|teeth|geese|mice)$")
_VOWEL_SOUND = re.compile(
    r"(?!uni(?!n|d|m)|u[krst][aeiou]|eu|ewe|one\b|usb\b|ufo\b)[aeiou]"
    r"|hour|honou?r|heir|x[ -]|(?:suv|mp3|lcd|led|rv|sd|hdmi|mri)\b"
)
_COUNTABLE = re.compile(r"Is there (an?) (?!pair of|piece of)(.+) in the image\?")
_RUN_TOGETHER = {
    "diningtable": "dining table",
    "pottedplant": "potted plant",
    "tvmonitor": "tv monitor",
}


def question_about(category: str) -> str:
    """ "Is there an apple in the image?", for a category as annotations spell it."""
    name = " ".join(re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|_", " ", category).lower().split())
    name = _RUN_TOGETHER.get(name, name.replace("/", " or "))
    # The noun that the verb agrees with: "bow" in "bow (weapon)", "bag" in "bag of chips".
    noun = re.split(r" ?\(| of | or ", name)[0]
    if _PAIRS.search(noun):
        asked = f"Is there a pair of {name}"
    elif _PIECES.search(noun):
        asked = f"Is there a piece of {name}"
    elif _UNCOUNTED.search(noun):
        asked = f"Is there any {name}"
    elif looks_plural(noun) or _ALWAYS_PLURAL.search(noun):
        asked = f"Are there any {name}"
    else:
        asked = f"Is there {'an' if _VOWEL_SOUND.match(name) else 'a'} {name}"
    return f"{asked} in the image?"


def countable_noun(category: str) -> tuple[str, str] | None:
    """("an", "apple"), or None for what takes no article of its own."""
    asked = _COUNTABLE.fullmatch(question_about(category))
    return (asked[1], asked[2]) if asked else None
