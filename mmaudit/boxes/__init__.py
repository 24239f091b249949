"""Boxes in text, as Kosmos-2, Shikra, Qwen-VL and LLaVA write them.

    text, regions = read_boxes(grounded, size=(640, 480))
    grounded = write_boxes(text, regions, "qwen-vl", size=(640, 480))

A box is (x0, y0, x1, y1) in fractions of the image itself, whatever the style.
"""

from mmaudit.boxes.coordinates import PADDED, Box, Size, Style, iou, round_trip
from mmaudit.boxes.markup import BadBoxText, Region, read_boxes, style_of, write_boxes

__all__ = [
    "PADDED",
    "BadBoxText",
    "Box",
    "Region",
    "Size",
    "Style",
    "iou",
    "read_boxes",
    "round_trip",
    "style_of",
    "write_boxes",
]
