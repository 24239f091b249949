"""The forward diffusion noise of visual contrastive decoding (Leng et al., 2024)."""

import numpy as np

LAST_STEP = 999


def noise_weights(step: int) -> tuple[float, float]:
    """What the image and the unit Gaussian noise are multiplied by at `step`."""
    if not 0 <= step <= LAST_STEP:
        raise ValueError(f"The noise step is {step}, but must be from 0 to {LAST_STEP}.")
    rates = 1e-5 + (5e-3 - 1e-5) / (1 + np.exp(-np.linspace(-6, 6, LAST_STEP + 1)))
    kept = np.cumprod(1 - rates)[step]
    return float(np.sqrt(kept)), float(np.sqrt(1 - kept))
