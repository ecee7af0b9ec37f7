"""How large a microcalcification can be (Hernández Gómez et al. 2021, doi:10.4258/hir.2021.27.3.222)."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

L_MAX_MM = 1.0


@dataclass(frozen=True, kw_only=True)
class SizeLimits:
    l_max_px: int
    a_max_px: int
    a_min_px: int = 3

    @classmethod
    def for_spacing(cls, spacing_mm: float) -> Self:
        # DICOM's decimal strings arrive as 0.09999999 and the like, which must not add a pixel.
        l_max_px = math.ceil(round(L_MAX_MM / spacing_mm, 4))
        return cls(l_max_px=l_max_px, a_max_px=math.ceil(math.pi * (l_max_px / 2) ** 2))

    def admit(self, span_px: np.ndarray, area_px: np.ndarray) -> np.ndarray:
        """Which bodies are not too large. The caller chooses the span that l_max bounds: length or width."""
        return (span_px <= self.l_max_px) & (area_px <= self.a_max_px)


def size_limits(spacing_mm: tuple[float, float]) -> SizeLimits:
    """The limits for a stored image. If its pixels are not square, they count pixels of the finer spacing."""
    return SizeLimits.for_spacing(min(spacing_mm))
