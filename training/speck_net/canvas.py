"""Real tissue with a layer over it to plant things on, and a record of what lies where."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator

from pipeline.records import Calcification, Point
from training.crops import Crop
from training.simulate.specks import add_speck, random_speck
from training.speck_net.real_specks import RealSpeck, add_real_speck


@dataclass(frozen=True, kw_only=True)
class Stock:
    """What is real and may be planted."""

    crops: Sequence[Crop]
    specks: Sequence[Sequence[RealSpeck]]  # those of one picture together, as they resemble each other


@dataclass(kw_only=True)
class Canvas:
    tissue: np.ndarray
    layer: np.ndarray
    lookalikes: np.ndarray  # what of the layer is an artery, a shell or the like, in units of the noise
    breast: np.ndarray  # boolean
    spacing_mm: float
    resolution_mm: float  # the pixel size that would explain the tissue's unsharpness
    blur_mm: float  # what a planted speck must gain to be as unsharp as a real one
    stock: Stock
    bodies: list[Calcification] = field(default_factory=list)  # every planted one, in a cluster or not
    clusters: list[np.ndarray] = field(default_factory=list)  # the places of each planted one's specks
    grafts: list[tuple[Crop, np.ndarray]] = field(default_factory=list)  # each with its corners

    @property
    def visibility(self) -> float:
        """Unsharpness spreads a speck thin: on coarse film the same lesion shows fewer and fainter ones."""
        return min(0.14 / self.resolution_mm, 1) ** 0.8

    def draw(self, body: Calcification, peak: float, blur_mm: float, rng: Generator) -> None:
        add_speck(self.layer, self.spacing_mm, body, peak, float(np.hypot(blur_mm, self.blur_mm)), rng)
        self.bodies.append(body)

    def stamp(self, speck: RealSpeck, center: Point, peak: float, rng: Generator) -> None:
        self.bodies.append(
            add_real_speck(self.layer, self.spacing_mm, speck, center, peak, self.blur_mm, rng)
        )

    def scatter(
        self, places: np.ndarray, typical_mm: float, peak: float, rng: Generator, *, real: bool
    ) -> None:
        """Like specks at these places: real ones from one picture if asked and in stock, else simulated ones."""
        kin = (
            self.stock.specks[int(rng.integers(len(self.stock.specks)))]
            if real and self.stock.specks
            else None
        )
        blur_mm = rng.uniform(0.04, 0.12)
        for x, y in places.tolist():
            height = peak * rng.lognormal(0, 0.35)
            if kin:
                self.stamp(kin[int(rng.integers(len(kin)))], (x, y), height, rng)
            else:
                speck = random_speck((x, y), typical_mm, 0.07, rng, 1.3)
                self.draw(speck, height * (speck.width_mm / typical_mm) ** 0.7, blur_mm, rng)
