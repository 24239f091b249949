"""Writes the list of nouns that an open-vocabulary detector is asked about.

    apt-get install wordnet-base wordnet-sense-index
    python -m benchmarks.concrete_nouns /usr/share/wordnet

A noun is listed if, by WordNet 3.0, it mostly means a thing that one could draw a box around.
"""

import re
import sys
import textwrap
from collections import defaultdict
from functools import cache
from pathlib import Path

from mmaudit.instructions.cleaning.looking.nouns import EVERYDAY, FROM_WORDNET
from mmaudit.mentions import english as en
from mmaudit.mentions import load_vocabulary
from mmaudit.mentions.inflection import singulars

# As WordNet's sense keys. A thing is of one of the first kinds, and of none of the second.
THINGS = """artifact%1:03:00:: animal%1:03:00:: plant%1:03:00:: food%1:13:00:: dish%1:13:00::
edible_fruit%1:13:00:: fungus%1:20:00:: sweet%1:13:00::"""
UNBOXED = """area%1:06:00:: building%1:06:00:: building_complex%1:06:00:: establishment%1:06:00::
housing%1:06:00:: facility%1:06:00:: way%1:06:00:: surface%1:06:00:: opening%1:06:00::
excavation%1:06:00:: fabric%1:06:00:: building_material%1:27:00:: paving_material%1:27:00::
drug%1:06:00:: creation%1:06:00:: system%1:06:00:: medium%1:10:00:: layer%1:06:00::
design%1:06:00:: microorganism%1:05:00:: grass%1:20:00:: flavorer%1:13:00::"""
MOST_KINDS = 60
"""A word with more kinds below it, such as "container", says too little of how a thing looks."""
# In captions these are backgrounds, whole kinds, or not things at all.
VAGUE = en.nouns("""wall tile roof graffiti attire setup mound hind porcelain clothes decor
merchandise website cargo makeup laundry wireless herbivore stadium marina toiletry holder bath
block console outfit uniform costume monument workstation shelter runway stripe tidy cellar transit
cricket panel footwear source floor porch overpass""")


class WordNet:
    def __init__(self, folder):
        lines = (folder / "data.noun").read_text().splitlines()
        self.notice = " ".join(w for line in lines if line[0] == " " for w in line.split()[1:])
        self.wider, self.kinds, self.names = {}, defaultdict(int), {}
        for line in (line for line in lines if line[0] != " "):
            offset, _, _, count, *rest = line.split()
            self.names[offset] = rest[: 2 * int(count, 16) : 2]
            self.wider[offset] = re.findall(r" @ (\d{8}) n", line)
        self.above = cache(self._above)
        for offset in self.wider:
            for wider in self.above(offset):
                self.kinds[wider] += 1
        self.offsets, self.senses = {}, defaultdict(list)
        for key, offset, number, uses in map(str.split, (folder / "index.sense").open()):
            word, _, kind = key.partition("%")
            self.offsets[key] = offset
            self.senses[word].append((offset if kind[0] == "1" else None, int(number), int(uses)))

    def _above(self, offset):
        return {offset}.union(*map(self.above, self.wider[offset]))


def concrete_nouns(net):
    things, unboxed = ({net.offsets[key] for key in keys.split()} for keys in (THINGS, UNBOXED))
    for word, senses in sorted(net.senses.items()):
        if not re.fullmatch(r"[a-z]{3,}(?:[_-][a-z]{2,})?", word):
            continue
        # Uses are counted in a small corpus, so a sense that it lacks weighs by its rank.
        weights = [
            (offset, uses + (1 if offset else 0.25) / number**2) for offset, number, uses in senses
        ]
        boxed = sum(
            weight
            for offset, weight in weights
            if offset
            and word in net.names[offset]  # a name with a capital is a brand or a genus
            and net.above(offset) & things
            and not net.above(offset) & unboxed
            and net.kinds[offset] <= MOST_KINDS
        )
        if boxed > sum(weight for _, weight in weights) / 2:
            yield re.sub("[_-]", " ", word)


def reads_as_itself(noun, net, coco):
    """False for "black cat", "step in", "hanging" and "arms", which a text means otherwise."""
    first, *rest = words = noun.split()
    if noun in coco or any(word in coco or word in en.FUNCTION_WORDS for word in words):
        return False
    if words[-1] in VAGUE | en.GENERAL_NOUNS | en.COLOURS or en.is_inflected(words[-1]):
        return False
    if rest:
        return first not in en.COLOURS | en.AFTER_NOUNS
    is_plural = any(singular in net.senses for singular in singulars(noun))
    return not (is_plural or en.is_verb(noun) or noun in en.AFTER_NOUNS)


def main():
    net, coco = WordNet(Path(sys.argv[1])), load_vocabulary().terms
    everyday = set(map(str.strip, re.split("[,\n]", EVERYDAY.read_text())))
    nouns = [n for n in concrete_nouns(net) if n not in everyday and reads_as_itself(n, net, coco)]
    notice = f"Written by benchmarks/concrete_nouns.py from WordNet. {net.notice}"
    lines = [f"# {line}" for line in textwrap.wrap(notice, 98)]
    unbroken = " ".join(noun.replace(" ", "_") + "," for noun in dict.fromkeys(nouns))
    lines += [line.rstrip(",").replace("_", " ") for line in textwrap.wrap(unbroken, 100)]
    FROM_WORDNET.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
