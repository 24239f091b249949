"""Telling the user which rows were not checked."""

from collections import Counter

from mmaudit.reports import count
from mmaudit.sources.annotations.names import NOT_COCO

_REMEDIES = {
    NOT_COCO: ". For vg/ and gqa/ images, add Visual Genome's image_data.json to --annotations."
}


def describe_unchecked(reasons: Counter[str]) -> list[str]:
    return [
        f"Not checked: {count(rows, 'row')} ({reason}){_REMEDIES.get(reason, '')}"
        for reason, rows in reasons.most_common()
    ]
