"""The forward diffusion noise of visual contrastive decoding (Leng et al., 2024)."""

import numpy as np
from PIL import Image

LAST_STEP = 999


def noise_weights(step: int) -> tuple[float, float]:
    """What the image and the unit Gaussian noise are multiplied by at `step`."""
    if not 0 <= step <= LAST_STEP:
        raise ValueError(f"The noise step is {step}, but must be from 0 to {LAST_STEP}.")
    rates = 1e-5 + (5e-3 - 1e-5) / (1 + np.exp(-np.linspace(-6, 6, LAST_STEP + 1)))
    kept = np.cumprod(1 - rates)[step]
    return float(np.sqrt(kept)), float(np.sqrt(1 - kept))


def noised_image(image: Image.Image, step: int, random: np.random.Generator) -> Image.Image:
    """For a server, which takes no tensor: the noise is put on pixels from -1 to 1, and clipped."""
    signal, strength = noise_weights(step)
    values = signal * (np.asarray(image, np.float32) / 127.5 - 1)
    values += strength * random.standard_normal(values.shape, np.float32)
    return Image.fromarray(((values + 1) * 127.5).round().clip(0, 255).astype(np.uint8))
