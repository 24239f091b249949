"""Comparing two aligned pictures: what they share, and whether an edit explains the rest.

A photo's detail is its own, so much agreement proves a copy. Charts and screenshots share their
templates, so there agreement proves little, and any unexplained difference decides.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from mmaudit.copies.pixels.overlay import Overlay
from mmaudit.copies.pixels.picture import (
    Array,
    Picture,
    best_half_correlation,
    blurred,
    correlation,
    detail,
    resized,
)

_WINDOW = (9, 9)
_OTHER_TONE = 30
"""Grey levels between a border or bar and what it covers."""
_MARGIN = 5
"""Pixels over which filters smear an edge."""
_BLURS = (0.7, 1.1, 1.6, 2.3, 3.2)
_FEWEST_STROKES = 6
_FAINT_DETAIL = 0.02
"""The share of the area with detail, below which it can agree by chance."""


@dataclass(frozen=True)
class _Standard:
    side: int
    """The finest grid."""
    overlap: tuple[float, float]
    """The least share of the content that is common: of one picture, and of the other."""
    contrast: float
    """Grey levels of local detail from which a difference is not noise."""
    caption_reach: float
    """How far from the top or bottom a caption may lie."""
    conflict: float
    """The most unexplained difference, as a share of the area with detail."""
    correlation: float


_PHOTO = _Standard(384, (0.45, 0.15), contrast=5, caption_reach=1, conflict=0.08, correlation=0.85)
_DRAWING = _Standard(1024, (0.6, 0.3), contrast=6, caption_reach=0.34, conflict=0, correlation=0.9)


def compare(first: Picture, second: Picture, transform: Array) -> float | None:
    """The correlation of the shared detail, or None if these are different pictures."""
    flatness = sorted((first.flatness, second.flatness))
    is_drawing = flatness[0] > 0.45 or flatness[1] > 0.7
    standard = _DRAWING if is_drawing else _PHOTO
    overlay = Overlay.of(first, second, transform, standard.side)
    if overlay is None:
        return None
    ours, theirs = (image.astype(np.float32) for image in overlay.sample(first.grey, second.grey))
    inside = _inside_borders(ours, theirs, is_drawing)
    kept = ours[inside].size / ours.size
    shares = [
        kept * s / p.content.area for s, p in zip(overlay.shares, (first, second), strict=True)
    ]
    if max(shares) < standard.overlap[0] or min(shares) < standard.overlap[1]:
        return None
    ours, theirs = ours[inside], theirs[inside]
    if min(ours.shape) < 12:
        return None
    if is_drawing:
        ours, theirs = _equally_bright(ours, theirs)

    our_detail, their_detail = _equally_sharp(detail(ours, 0.9), detail(theirs, 0.9))
    energies = _local(our_detail**2), _local(their_detail**2)
    has_detail = np.maximum(*energies) > standard.contrast**2
    agreement = 2 * _local(our_detail * their_detail) / (energies[0] + energies[1] + 1e-3)
    conflict = has_detail & (agreement < 0.5)
    if is_drawing:
        conflict |= _other_print(agreement, np.maximum(*energies) > (2 * standard.contrast) ** 2)
        colours = (image[inside] for image in overlay.sample(first.colour, second.colour))
        conflict |= _other_colour(*colours)
    shown = ~_caption_rows(conflict, our_detail, their_detail, standard)
    conflict, has_detail = conflict[shown], has_detail[shown]
    if shown.mean() < 0.5 or conflict.sum() > standard.conflict * has_detail.sum() + 12:
        return None

    if has_detail.mean() < _FAINT_DETAIL:
        colours = (image[inside][shown] for image in overlay.sample(first.colour, second.colour))
        if not _same_shading(*colours):
            return None

    clear = ~cv2.dilate(conflict.astype(np.uint8), np.ones(_WINDOW)).astype(bool)
    fine = our_detail[shown][clear], their_detail[shown][clear]
    if (score := correlation(*fine)) >= standard.correlation:
        is_telling = _is_telling(our_detail[shown], their_detail[shown], overlay, flatness[0])
        return score if is_telling else None
    return _smooth_agreement(ours[shown], theirs[shown]) if has_detail.mean() < 0.15 else None


def _local(values: Array) -> Array:
    return np.asarray(cv2.blur(values, _WINDOW))


def _inside_borders(ours: Array, theirs: Array, is_drawing: bool) -> tuple[slice, slice]:
    """Without the outer lines where one picture has padding or a bar."""
    differs = np.abs(ours - theirs - np.median((ours - theirs)[::4, ::4])) > _OTHER_TONE
    if differs.mean() > 0.4:  # the median may be the padding's
        differs = np.abs(ours - theirs) > _OTHER_TONE

    def depth(differs: Array, *images: Array) -> int:
        covered = differs.mean(axis=1) > 0.5
        if not is_drawing:  # a drawing's blank margin is part of it
            covered |= np.logical_xor(*(_is_plain(image) for image in images))
        # A bar goes on over a line that happens to be of its tone.
        is_past = np.convolve(covered, np.ones(_MARGIN))[_MARGIN - 1 :] == 0
        lines = int(is_past.argmax())
        return lines + _MARGIN * (lines > 2)

    top, bottom = (depth(*(x[::step] for x in (differs, ours, theirs))) for step in (1, -1))
    rows = slice(top, max(len(ours) - bottom, top + 1))
    columns = [image[rows].T for image in (differs, ours, theirs)]
    left, right = (depth(*(x[::step] for x in columns)) for step in (1, -1))
    return rows, slice(left, ours.shape[1] - right)


def _is_plain(lines: Array) -> Array:
    """Which lines are nearly all of the outermost line's tone."""
    return np.asarray((np.abs(lines - np.median(lines[min(2, len(lines) - 1)])) < 4).mean(1) > 0.8)


def _equally_bright(ours: Array, theirs: Array) -> tuple[Array, Array]:
    """If one was brightened, brighten the other, so that its pale lines fade into white too."""
    is_middling = (np.minimum(ours, theirs) > 30) & (np.maximum(ours, theirs) < 240)
    filled = cv2.erode(is_middling.astype(np.uint8), np.ones(_WINDOW)).astype(bool)
    gain = float(np.median(theirs[filled] / ours[filled])) if filled.any() else 1
    if not 1.05 < max(gain, 1 / gain) < 1.5:
        return ours, theirs
    return np.minimum(ours * max(gain, 1), 255), np.minimum(theirs * max(1 / gain, 1), 255)


def _equally_sharp(ours: Array, theirs: Array) -> tuple[Array, Array]:
    """Blur the sharper one for as long as that helps, then give both the same contrast."""
    best, pair = best_half_correlation(ours, theirs), (ours, theirs)
    for blur_ours in (True, False):
        for sigma in _BLURS:
            trial = (blurred(ours, sigma), theirs) if blur_ours else (ours, blurred(theirs, sigma))
            if (fit := best_half_correlation(*trial)) < best + 0.002:
                break
            best, pair = fit, trial
    ours, theirs = pair
    some = ours[::2, ::2], theirs[::2, ::2]
    both = some[0] * some[1] > 1
    gain = np.sqrt(np.median(some[0][both] / some[1][both]).clip(0.4, 2.5)) if both.any() else 1
    return ours / gain, theirs * gain


def _other_print(agreement: Array, is_bold: Array) -> Array:
    """Where bold detail agrees far less than the rest does. One small digit is like another."""
    usual = float(np.median(1 - agreement[is_bold])) if is_bold.any() else 0
    return np.asarray(is_bold & (1 - agreement > max(0.14, 12 * usual)))


def _other_colour(ours: Array, theirs: Array) -> Array:
    """Where a filled area has another colour. Where either is grey, only tones are compared."""
    apart = cv2.absdiff(ours, theirs)
    tones = cv2.absdiff(*(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in (ours, theirs)))
    has_hue = np.minimum(*(np.ptp(cv2.split(image), axis=0) for image in (ours, theirs))) > 20
    differs = (np.where(has_hue, np.max(cv2.split(apart), axis=0), tones) > 70).astype(np.uint8)
    return np.asarray(cv2.erode(differs, np.ones((max(3, max(differs.shape) // 50),) * 2)), bool)


def _caption_rows(conflict: Array, ours: Array, theirs: Array, standard: _Standard) -> Array:
    """The bands of rows that differ because one picture has writing there."""
    height = len(conflict)
    rows = np.zeros(height, bool)
    # A band goes on for as long as rows conflict about as widely as letters would.
    is_wide = conflict.mean(axis=1) > (0.04 if standard is _PHOTO else 0)
    edges = np.flatnonzero(np.diff(is_wide, prepend=False, append=False))
    for top, bottom in edges.reshape(-1, 2):
        if min(bottom, height - top) > standard.caption_reach * height:
            continue
        band = conflict[top:bottom]
        if _is_written_over(ours[top:bottom] * band, theirs[top:bottom] * band, standard) or (
            standard is _PHOTO and (bottom < 0.2 * height or top > 0.8 * height)
        ):
            rows[max(top - _MARGIN, 0) : bottom + _MARGIN] = True
    return rows


def _is_written_over(ours: Array, theirs: Array, standard: _Standard) -> bool:
    """Whether one has a row of strokes where the other has far less detail."""
    ours, theirs = ours**2, theirs**2
    for written, plain in ((ours, theirs), (theirs, ours)):
        is_ink = written > standard.contrast**2
        strokes = (is_ink[:, 1:] & ~is_ink[:, :-1]).sum(axis=1).max()
        more, less = _local(written), _local(plain)
        is_added = (more > 9 * less + 9).sum() > 4 * (less > 9 * more + 9).sum() + 50
        if strokes >= _FEWEST_STROKES and (is_added or written.sum() > 2 * plain.sum()):
            return True
    return False


def _is_telling(ours: Array, theirs: Array, overlay: Overlay, flatness: float) -> bool:
    """Whether so much is shared that it is no accident. Any disc is a crop of any other."""
    is_shared = _local(ours * theirs) > 0.1
    patches = int((resized(is_shared.astype(np.float32), 16, 16) > 0.25).sum())
    if patches >= 24 and (flatness < 0.85 or patches >= 128 or _corners(ours + theirs) >= 10):
        return True
    return patches >= 6 and min(overlay.shares) > 0.95


def _corners(image: Array) -> int:
    down, across = np.gradient(image)
    xx, yy, xy = _local(across**2), _local(down**2), _local(across * down)
    is_corner = (xx * yy - xy**2 > 0.12 * (xx + yy) ** 2) & (xx + yy > 9)
    return int(cv2.connectedComponents(is_corner.astype(np.uint8))[0]) - 1


def _same_shading(ours: Array, theirs: Array) -> bool:
    """Whether light and dark fall alike: in each colour, unless either picture is grey."""
    pair = [resized(image, 16, 16) for image in (ours, theirs)]
    if min(np.ptp(image, axis=2).mean() for image in pair) < 4:
        pair = [cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in pair]
    shading = (image - image.mean(axis=(0, 1), dtype=np.float32) for image in pair)
    return correlation(*shading) > 0.9


def _smooth_agreement(ours: Array, theirs: Array) -> float | None:
    """For sky, fog or water, whose fine detail does not survive compression."""
    for side, enough in ((64, 0.93), (24, 0.96)):
        coarse = [detail(resized(image, side, side), 1) for image in (ours, theirs)]
        # A horizon or a gradient is in many pictures, so the detail must vary in both directions.
        varies = min(np.diff(image, axis=axis).std() for image in coarse for axis in (0, 1))
        spread = np.mean(np.minimum(*(_local(image**2) for image in coarse)) > 0.3**2)
        score = correlation(*(image.clip(-3, 3) for image in coarse))
        if (
            varies > 0.1
            and spread > 0.3
            and score > 0.8
            and best_half_correlation(*coarse) > enough
        ):
            return score
    return None
