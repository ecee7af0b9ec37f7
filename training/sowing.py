"""Makes training images for the two published methods: another scanner's view of a breast, sown with specks."""

from dataclasses import replace

import cv2
import numpy as np

from pipeline.anatomy import Anatomy
from pipeline.grid import Grid
from pipeline.outlines import as_outline
from pipeline.records import Mammogram, Point
from training.simulate import lookalikes
from training.simulate.scanner import Scanner
from training.simulate.specks import add_cluster, log_uniform, noise_near, paste

APART_MM = 18  # closer clusters would raise the noise level that each is measured against
PEAK_NOISES = (5.0, 22.0)
DIFFUSE_SHARE = 0.04
LOOKALIKES = (
    *(lookalikes.artery, lookalikes.artery, lookalikes.coarse_body, lookalikes.dust),
    *(lookalikes.scratch, lookalikes.fold, lookalikes.metal, lookalikes.lettering),
)


def rescan(mammogram: Mammogram, anatomy: Anatomy, rng: np.random.Generator) -> tuple[Mammogram, Anatomy]:
    """The image with a random pixel size, sharpness, grain and tone curve, and its anatomy."""
    source_mm = min(mammogram.spacing_mm)
    scanner = Scanner.random(source_mm, rng)
    grid = Grid.over(mammogram, source_mm)
    square = grid.resample(mammogram.pixels)
    noise = noise_near(square, source_mm, grid.from_stored(anatomy.breast).mean(axis=0).tolist())
    pixels = scanner.scan(square, source_mm, noise, rng)
    breast = Grid(stored_shape=mammogram.pixels.shape, unturned_shape=pixels.shape).from_stored(
        anatomy.breast
    )
    scanned = replace(mammogram, pixels=pixels, spacing_mm=(scanner.spacing_mm, scanner.spacing_mm))
    return scanned, replace(anatomy, breast=as_outline(breast), pectoral=None)


def sow(
    mammogram: Mammogram, anatomy: Anatomy, rng: np.random.Generator, *, most: int, sparse_share: float = 0.0
) -> tuple[Mammogram, list[np.ndarray]]:
    """The image with clusters added, and the `(x, y)` of the specks of each.

    `sparse_share` of them have only one to four specks.
    """
    pixels, spacing_mm = mammogram.pixels.astype(np.float32), min(mammogram.spacing_mm)
    clusters = []
    for spot in spots(mammogram, anatomy, rng)[:most]:
        sparse, diffuse, draw = int(rng.integers(1, 5)), int(rng.integers(40, 100)), rng.random()
        count = sparse if draw < sparse_share else diffuse if draw > 1 - DIFFUSE_SHARE else None
        peak = noise_near(pixels, spacing_mm, spot) * log_uniform(rng, *PEAK_NOISES)
        if peak and (specks := add_cluster(pixels, spacing_mm, spot, rng, count=count, peak=peak)):
            clusters.append(np.array([(speck.x, speck.y) for speck in specks]))
    return replace(mammogram, pixels=pixels), clusters


def litter(mammogram: Mammogram, anatomy: Anatomy, rng: np.random.Generator, *, most: int) -> Mammogram:
    """The image with things added that are bright and fine, but no cluster."""
    pixels, spacing_mm = mammogram.pixels.astype(np.float32), min(mammogram.spacing_mm)
    for x, y in spots(mammogram, anatomy, rng)[:most]:
        stamp = LOOKALIKES[rng.integers(len(LOOKALIKES))](spacing_mm, rng)
        gain = noise_near(pixels, spacing_mm, (x, y)) * log_uniform(
            rng, 0.7, 1.5
        )  # stamps are in noise units
        paste(pixels, gain * stamp, int(x), int(y))
    return replace(mammogram, pixels=pixels)


def spots(mammogram: Mammogram, anatomy: Anatomy, rng: np.random.Generator, depth_mm: int = 3) -> list[Point]:
    """A randomly shifted lattice over the breast, at least so far from its edge, in random order."""
    grid = Grid.over(mammogram, 1.0)
    square = np.ones((2 * depth_mm + 1,) * 2, np.uint8)
    inner = np.argwhere(cv2.erode(grid.fill(anatomy.breast).view(np.uint8), square, borderValue=0))
    lattice = inner[((inner + rng.integers(APART_MM, size=2)) % APART_MM == 0).all(axis=1)]
    return list(as_outline(grid.to_stored(rng.permutation(lattice)[:, ::-1])))
