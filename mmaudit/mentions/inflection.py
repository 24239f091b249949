"""English plurals, and the form in which names are compared."""

import re

_IRREGULAR = {
    "child": "children",
    "foot": "feet",
    "goose": "geese",
    "mouse": "mice",
    "ox": "oxen",
    "passerby": "passersby",
    "passer by": "passers by",
    "person": "people",
    "tooth": "teeth",
    "cactus": "cacti",
}
_REGULAR_TOO = {"person", "mouse", "cactus"}
_F_TO_VES = re.compile(r"(kni|wi|li)fe$|(cal|shel|wol|lea|loa|scar|hal|hoo|thie)f$")
_NOT_MAN = ("human", "german", "ottoman", "doberman", "caiman", "shaman", "talisman", "walkman")
# Their singular is another thing, or nothing.
_ONLY_PLURAL = re.compile(
    r"(glasses|shorts|pants|jeans|trousers|goggles|scissors|pliers|tongs|binoculars|clothes"
    r"|tights|overalls|pajamas|stairs|shears|sweats|briefs|trunks|arts|darts|greens|grits)$"
)
_LOOKS_PLURAL = re.compile(r"[a-z]{2}[^siu]s$|skis$")


def plain_name(name: str) -> str:
    """Lower case, with one space for each hyphen, underscore or other mark between words."""
    return " ".join(re.findall(r"[^\W_]+", name.replace("İ", "i").lower()))


def looks_plural(name: str) -> bool:
    return bool(_LOOKS_PLURAL.search(name)) and not name.endswith(("lens", "canvas", "atlas"))


def plurals(name: str) -> list[str]:
    """The plurals of a noun or a phrase: "bus" gives "buses" and "busses"."""
    head, of, rest = name.partition(" of ")
    if of:
        return [plural + of + rest for plural in plurals(head)]
    if looks_plural(name):
        return []
    for singular, plural in _IRREGULAR.items():
        compounds = singular in ("child", "person") or name.endswith(" " + singular)
        if name == singular or (compounds and name.endswith(singular)):
            regular = [name + "s"] if singular in _REGULAR_TOO else []
            return [name.removesuffix(singular) + plural, *regular]
    if name.endswith("man") and not name.endswith(_NOT_MAN):
        return [name[:-3] + "men"]
    if changed := _F_TO_VES.search(name):
        return [name[: changed.start()] + (changed[1] or changed[2]) + "ves", name + "s"]
    if re.search(r"[^aeiou]y$", name):
        return [name[:-1] + "ies"]
    if name.endswith("bus"):
        return [name + "es", name + "ses"]
    if name.endswith(("s", "x", "z", "ch", "sh")):
        return [name + "es"]
    return [name + "s", name + "es"] if re.search(r"[^aeiou]o$", name) else [name + "s"]


def singulars(name: str) -> list[str]:
    """The singulars that a category named in the plural, such as "Cookies", may have."""
    if not looks_plural(name) or _ONLY_PLURAL.search(name):
        return []
    guesses = [name[:-1], name[:-3] + "y", name[:-3] + "fe", name[:-3] + "f"]
    if re.search(r"(ss|x|ch|sh|o|bus)es$", name):
        guesses.append(name[:-2])
    return [guess for guess in guesses if name in plurals(guess)]
