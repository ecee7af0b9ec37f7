"""The places where the paper can be read in two ways. docs/methods.md measures each on the training split."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class CnnWaveletVariant:
    """The defaults are what ships."""

    breast_threshold: Literal["otsu", "tenth", "air"] = "air"
    frame_cuts_tissue: bool = False
    fixed_seed: bool = False
    stop_by: Literal["uniformity", "edge"] = "edge"
    snap_to_edge: bool = True
    approximation_is: Literal["signal", "background"] = "background"
    otsu_over: Literal["tile", "bright tail"] = "bright tail"
    i_min_reads: Literal["image", "tile", "contrast"] = "contrast"


SHIPPED = CnnWaveletVariant()
