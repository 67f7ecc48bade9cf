"""Random maps whose classes and errors both come in patches."""

import numpy as np
from scipy.special import ndtri


def smooth_noise(random, side, reach):
    """Standard normal values, blurred by a Gaussian of `reach` pixels."""
    frequencies = np.fft.fftfreq(side)[:, None] ** 2 + np.fft.rfftfreq(side) ** 2
    kernel = np.exp(-2 * (np.pi * reach) ** 2 * frequencies)
    blurred = np.fft.irfft2(np.fft.rfft2(random.standard_normal((side, side))) * kernel)
    return blurred / np.sqrt((np.fft.irfft2(kernel) ** 2).sum())


def landscape(random, side=96, reach=2, shares=(0.4, 0.3, 0.2, 0.1), likeness=(0.9,)):
    """A reference with classes from 0 up in those shares, and a map of it for each likeness."""
    ground, cuts = smooth_noise(random, side, reach), ndtri(np.cumsum(shares)[:-1])
    seen = [part * ground + np.sqrt(1 - part**2) * smooth_noise(random, side, reach) for part in likeness]
    return [np.searchsorted(cuts, values).astype(np.uint8) for values in (ground, *seen)]
