"""Makes an image look as if another machine had taken it: pixel size, sharpness, grain and tone curve."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from training.simulate.specks import log_uniform


@dataclass(frozen=True, kw_only=True)
class Scanner:
    """The defaults change nothing."""

    spacing_mm: float
    blur_mm: float = 0.0
    grain: float = 0.0  # in units of the source's own noise
    grain_mm: float = 0.0
    sharpening: float = 0.0
    sharpening_mm: float = 0.3
    gamma: float = 1.0

    @classmethod
    def random(cls, source_mm: float, rng: np.random.Generator) -> Self:
        if rng.random() < 0.35:
            return cls(spacing_mm=source_mm)
        spacing_mm = rng.choice(
            [source_mm, rng.uniform(0.06, 0.11), rng.uniform(0.11, 0.22)], p=[0.4, 0.2, 0.4]
        )
        return cls(
            spacing_mm=float(spacing_mm),
            blur_mm=rng.uniform(0.04, 0.13) * (rng.random() < 0.4),
            grain=rng.uniform(0.2, 1.1) * (rng.random() < 0.7),
            grain_mm=rng.uniform(0.03, 0.12) * (rng.random() < 0.6),
            sharpening=rng.uniform(0.3, 2) * (rng.random() < 0.4),
            sharpening_mm=log_uniform(rng, 0.1, 0.5),
            gamma=log_uniform(rng, 0.6, 1.7),
        )

    def scan(
        self, pixels: np.ndarray, source_mm: float, noise: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Float32 pixels on this scanner's grid, which covers the source edge to edge."""
        scale = source_mm / self.spacing_mm
        method = cv2.INTER_AREA if scale < 0.8 else cv2.INTER_CUBIC
        size = round(pixels.shape[1] * scale), round(pixels.shape[0] * scale)
        scanned = self._blur(cv2.resize(pixels.astype(np.float32), size, interpolation=method), self.blur_mm)
        if self.grain:
            grain = self._blur(rng.random(scanned.shape, np.float32) - 0.5, self.grain_mm)
            # Its strength is set at the scale of a speck, whatever the pixel size.
            scanned += grain * (self.grain * noise / float(self._blur(grain[:128, :128], 0.09).std()))
        scanned = self.sharpen(scanned)
        if self.gamma != 1:
            scanned = cv2.pow(np.maximum(scanned, 0) / float(scanned.max()) + 0.05, self.gamma)
        return scanned

    def unsharpness_mm(self, source_mm: float) -> float:
        """The blur that the source's own specks gain in the scan. Fresh grain stands for a sharper machine."""
        enlarging_mm = 0.3 * max(source_mm**2 - self.spacing_mm**2, 0) ** 0.5
        return float(np.hypot(self.blur_mm, enlarging_mm)) * max(1 - self.grain, 0)

    def sharpen(self, pixels: np.ndarray) -> np.ndarray:
        if not self.sharpening:
            return pixels
        return pixels + self.sharpening * (pixels - self._blur(pixels, self.sharpening_mm))

    def _blur(self, pixels: np.ndarray, sigma_mm: float) -> np.ndarray:
        return cv2.GaussianBlur(pixels, (0, 0), sigma_mm / self.spacing_mm) if sigma_mm else pixels
