"""Finding how one picture might lie on another. Only the comparison says whether it does."""

from collections.abc import Iterator
from itertools import product

import cv2
import numpy as np

from mmaudit.copies.pixels.overlay import Overlay
from mmaudit.copies.pixels.picture import (
    WHOLE,
    Array,
    Box,
    Picture,
    best_half_correlation,
    detail,
    moved,
    resized,
)

_MIRROR = np.array([[-1.0, 0, 1], [0, 1, 0], [0, 0, 1]])
# A SIFT descriptor is 4 x 4 cells of 8 directions. A mirror reverses the rows and the directions.
_MIRRORED_BINS = np.arange(128).reshape(4, 4, 8)[::-1][:, :, -np.arange(8)].ravel()
_RATIO, _FEWEST_MATCHES = 0.85, 6
_ROUGH_SIDE, _ROUGH_FIT = 48, 0.45
_SEARCH_SIDE, _SEARCH_FIT = 40, 0.8
_CROPS = 0.93 ** np.arange(11)


def alignments(first: Picture, second: Picture) -> Iterator[Array]:
    """Affine maps from the first picture to the second, the cheapest to find first."""
    tried: list[Array] = []
    for guesses in (_by_frames, _by_keypoints, _by_search):
        fits = [(_rough_fit(first, second, guess), guess) for guess in guesses(first, second)]
        for fit, guess in sorted(fits, key=lambda pair: -pair[0])[:2]:
            if fit > _ROUGH_FIT and not any(np.abs(guess - old).max() < 0.004 for old in tried):
                refined = _refined(first, second, _refined(first, second, guess, 160), 512)
                tried += [guess, refined]
                yield refined


def _by_frames(first: Picture, second: Picture) -> Iterator[Array]:
    """Edge to edge, with and without plain borders."""
    for ours, theirs in product({WHOLE, first.content}, {WHOLE, second.content}):
        for flip in (np.eye(3), _MIRROR):
            yield theirs.matrix @ flip @ np.linalg.inv(ours.matrix)


def _by_keypoints(first: Picture, second: Picture) -> Iterator[Array]:
    (our_points, ours), (their_points, theirs) = first.keypoints, second.keypoints
    if min(len(ours), len(theirs)) < _FEWEST_MATCHES:
        return
    ours, theirs = _root_sift(ours), _root_sift(theirs)
    for descriptors in (ours, ours[:, _MIRRORED_BINS]):
        distances = 2 - 2 * descriptors @ theirs.T
        rows, nearest = np.arange(len(ours)), distances.argmin(axis=1)
        best = distances[rows, nearest]
        is_mutual = best <= distances.min(axis=0)[nearest]
        distances[rows, nearest] = np.inf
        matched = is_mutual & (best < _RATIO**2 * distances.min(axis=1))
        found = _fit(our_points[matched], their_points[nearest[matched]], tolerance=0.01)
        if found is not None:
            yield found


def _root_sift(descriptors: Array) -> Array:
    values = descriptors.astype(np.float32)
    return np.asarray(np.sqrt(values / (values.sum(axis=1, keepdims=True) + 1e-6)))


def _fit(ours: Array, theirs: Array, tolerance: float) -> Array | None:
    """The map that most matches agree on, if an edit could have made it."""
    if len(ours) < _FEWEST_MATCHES:
        return None
    points = (np.ascontiguousarray(side, np.float32) for side in (ours, theirs))
    affine, agrees = cv2.estimateAffine2D(*points, ransacReprojThreshold=tolerance, maxIters=500)
    if affine is None or agrees.sum() < _FEWEST_MATCHES or not np.isfinite(affine).all():
        return None
    scales = np.linalg.svd(affine[:, :2], compute_uv=False)
    return np.vstack([affine, [0, 0, 1]]) if scales[1] > 0.2 and scales[0] < 5 else None


def _by_search(first: Picture, second: Picture) -> Iterator[Array]:
    """Slide each over the other. Keypoints fail on smooth pictures and on repeated patterns."""
    yield from _crops(first, second)
    yield from map(np.linalg.inv, _crops(second, first))


def _crops(part: Picture, whole: Picture) -> Iterator[Array]:
    """The best place in `whole` for the middle of `part`, which no caption covers."""
    inner = part.content.matrix @ Box(0.05, 0.2, 0.95, 0.8).matrix
    middle = Box(*moved(np.array([[0, 0], [1, 1]]), inner).ravel()).cut(part.small)
    scene = detail(resized(whole.content.cut(whole.small), _SEARCH_SIDE, _SEARCH_SIDE), 1)
    ratio = _aspect(part) / _aspect(whole)
    # A crop keeps the shape of things, unless it was squashed back to a given size.
    shapes = {(1.0, 1.0), (round(min(ratio, 1), 2), round(min(1 / ratio, 1), 2))}
    best, found = _SEARCH_FIT, None
    for (across, down), crop in product(shapes, _CROPS):
        width, height = (round(_SEARCH_SIDE * crop * side) for side in (0.9 * across, 0.6 * down))
        if min(width, height) < 8:
            continue
        patch = detail(resized(middle, width, height), 1)
        for flip, template in ((np.eye(3), patch), (_MIRROR, cv2.flip(patch, 1))):
            fits = cv2.matchTemplate(scene, template, cv2.TM_CCOEFF_NORMED)
            _, fit, _, (x, y) = cv2.minMaxLoc(fits)
            if fit > best:
                place = Box(*np.array([x, y, x + width, y + height]) / _SEARCH_SIDE)
                best, found = fit, whole.content.matrix @ place.matrix @ flip
    if found is not None:
        yield found @ np.linalg.inv(inner)


def _aspect(picture: Picture) -> float:
    height, width = picture.content.cut(picture.grey).shape
    return float(width / height)


def _rough_fit(first: Picture, second: Picture, transform: Array) -> float:
    overlay = Overlay.of(first, second, transform, _ROUGH_SIDE)
    if overlay is None:
        return -1
    # Clipped, so that the edge of a border does not outweigh the picture.
    images = (detail(image, 1).clip(-8, 8) for image in overlay.sample(first.small, second.small))
    return best_half_correlation(*images)


def _refined(first: Picture, second: Picture, transform: Array, side: int) -> Array:
    """Follow corners from one picture to the other, and fit the map to most of them."""
    overlay = Overlay.of(first, second, transform, side)
    if overlay is None:
        return transform
    ours, theirs = map(_levelled, overlay.sample(first.grey, second.grey))
    spacing = max(3, max(ours.shape) // 30)
    corners = cv2.goodFeaturesToTrack(ours, 200, 0.02, spacing, blockSize=5)
    if corners is None:
        return transform
    followed, is_found, _ = cv2.calcOpticalFlowPyrLK(
        ours, theirs, corners, corners.copy(), winSize=(15, 15), maxLevel=1
    )
    kept = is_found.ravel() == 1
    shift = _fit(corners.reshape(-1, 2)[kept], followed.reshape(-1, 2)[kept], tolerance=0.6)
    if shift is None:
        return transform
    return np.asarray(transform @ overlay.to_first @ shift @ np.linalg.inv(overlay.to_first))


def _levelled(image: Array) -> Array:
    """Detail at one contrast everywhere, as tracking assumes."""
    fine = detail(image, 1)
    contrast = cv2.blur(np.abs(fine), (15, 15)) + 1
    return np.asarray((128 + 40 * fine / contrast).clip(0, 255), np.uint8)
