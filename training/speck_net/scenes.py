"""A training scene: a real breast as another scanner would show it, with lesions and look-alikes planted."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from models.loader import Model
from node.evaluate.labels import LabelledImage
from pipeline.anatomy import Anatomy, find_anatomy
from pipeline.field import Field, make_field
from pipeline.grid import ORIENTATIONS, Grid
from pipeline.outlines import as_outline
from pipeline.records import Calcification, Mammogram, Point
from training.simulate.lookalikes import LOOKALIKES
from training.simulate.scanner import Scanner
from training.simulate.specks import add_cluster, add_speck, log_uniform, noise_near, paste, random_speck

LOOKALIKE_SHARES = (0.35, 0.2, 0.1, 0.15, 0.08, 0.08, 0.04)


@dataclass(frozen=True, kw_only=True)
class Source:
    """A labelled image, cut to its breast, on square pixels. Outlines are in those pixels."""

    label: LabelledImage
    pixels: np.ndarray
    spacing_mm: float
    breast: np.ndarray
    clusters: list[np.ndarray]
    noise: float


@dataclass(frozen=True, kw_only=True)
class Scene:
    """Places are on the scanner's grid; `field.from_stored` brings them to the field."""

    field: Field
    spacing_mm: float
    real_clusters: list[np.ndarray]
    clusters: list[list[Calcification]]
    singles: list[Calcification]
    planted: np.ndarray  # boolean: where anything at all was added


@dataclass(kw_only=True)
class _Canvas:
    tissue: np.ndarray
    layer: np.ndarray
    spacing_mm: float
    clusters: list[list[Calcification]] = field(default_factory=list)
    singles: list[Calcification] = field(default_factory=list)


def load_source(label: LabelledImage, anatomy_model: Model) -> Source:
    mammogram = label.load()
    spacing_mm = max(*mammogram.spacing_mm, 0.07)  # anything finer only costs time
    grid = Grid.over(mammogram, spacing_mm)
    breast = grid.from_stored(find_anatomy(mammogram, anatomy_model).breast)
    corner = np.maximum(breast.min(axis=0) - 3 / spacing_mm, 0).astype(int)
    right, bottom = (breast.max(axis=0) + 3 / spacing_mm).astype(int)
    pixels = grid.resample(mammogram.pixels)[corner[1] : bottom, corner[0] : right]
    breast -= corner
    inside = (breast[:: max(len(breast) // 12, 1)] + breast.mean(axis=0)) / 2
    return Source(
        label=label,
        pixels=pixels.astype(mammogram.pixels.dtype),
        spacing_mm=spacing_mm,
        breast=breast,
        clusters=[grid.from_stored(cluster) - corner for cluster in label.clusters],
        noise=float(np.median([noise_near(pixels, spacing_mm, point) for point in inside.tolist()])),
    )


def make_scene(source: Source, apart_mm: float | None, rng: np.random.Generator) -> Scene:
    """Plants something about every `apart_mm`, or nothing if that is None."""
    scanner = Scanner.random(source.spacing_mm, rng)
    tissue = scanner.scan(source.pixels, source.spacing_mm, source.noise, rng)
    scale = np.divide(tissue.shape, source.pixels.shape)[::-1]
    breast = (source.breast + 0.5) * scale - 0.5
    canvas = _Canvas(tissue=tissue, layer=np.zeros_like(tissue), spacing_mm=scanner.spacing_mm)
    for site in _sites(breast, apart_mm / scanner.spacing_mm, rng) if apart_mm else []:
        _plant(canvas, site, rng)
    # Many vendors' processing leaves a dark halo around whatever is bright.
    halo = (
        replace(scanner, sharpening=rng.uniform(0, 0.8), sharpening_mm=0.4) if rng.random() < 0.4 else scanner
    )
    layer = halo.sharpen(canvas.layer) / (1 + 0.7 * halo.sharpening) if apart_mm else canvas.layer
    mammogram = Mammogram(pixels=tissue + layer, spacing_mm=(scanner.spacing_mm, scanner.spacing_mm))
    orientation = ORIENTATIONS[rng.integers(len(ORIENTATIONS))]
    return Scene(
        field=make_field(
            mammogram, Anatomy(breast=as_outline(breast), pectoral=None, orientation=orientation)
        ),
        spacing_mm=scanner.spacing_mm,
        real_clusters=[(cluster + 0.5) * scale - 0.5 for cluster in source.clusters],
        clusters=canvas.clusters,
        singles=canvas.singles,
        planted=canvas.layer > 0.02 * canvas.layer.max(initial=0) / 10,
    )


def _sites(breast: np.ndarray, apart_px: float, rng: np.random.Generator) -> list[Point]:
    starts, ends = breast.min(axis=0) + rng.random(2) * apart_px, breast.max(axis=0)
    lattice = np.stack(np.meshgrid(*map(np.arange, starts, ends, (apart_px, apart_px))), -1).reshape(-1, 2)
    outline = breast.astype(np.float32)
    return [(x, y) for x, y in lattice.tolist() if cv2.pointPolygonTest(outline, (x, y), False) > 0]


def _plant(canvas: _Canvas, site: Point, rng: np.random.Generator) -> None:
    noise = noise_near(canvas.tissue, canvas.spacing_mm, site)
    if not noise:  # clipped or blank
        return
    kind = rng.random()
    if kind < 0.6:
        canvas.clusters.append(_plant_cluster(canvas, site, noise, rng))
    elif kind < 0.8:
        canvas.singles += _plant_singles(canvas, site, noise, rng)
    else:
        lookalike = LOOKALIKES[rng.choice(len(LOOKALIKES), p=LOOKALIKE_SHARES)]
        paste(canvas.layer, noise * lookalike(canvas.spacing_mm, rng), round(site[0]), round(site[1]))


def _plant_cluster(
    canvas: _Canvas, site: Point, noise: float, rng: np.random.Generator
) -> list[Calcification]:
    """Real clusters hold a few clear specks among many faint ones, and some are a dense powder."""
    powder = rng.random() < 0.15
    return add_cluster(
        canvas.layer,
        canvas.spacing_mm,
        site,
        rng,
        count=round(log_uniform(rng, 25, 90) if powder else log_uniform(rng, 5, 30)),
        peak=noise * (log_uniform(rng, 4, 9) if powder else log_uniform(rng, 5, 18)),
        spread=rng.uniform(0.4, 0.8) if powder else rng.uniform(0.7, 1.2),
        variety=rng.uniform(0.2, 0.45),
    )


def _plant_singles(
    canvas: _Canvas, site: Point, noise: float, rng: np.random.Generator
) -> list[Calcification]:
    """Benign bodies: one or two of any size, or a group of coarse ones."""
    coarse = rng.random() < 0.5
    singles = []
    for _ in range(rng.integers(1, 7) if coarse else rng.integers(1, 3)):
        x, y = (site + rng.normal(0, 3, 2) / canvas.spacing_mm).tolist()
        body = random_speck((x, y), log_uniform(rng, 0.2, 0.7), 0.1, rng)
        if coarse:
            width_mm = log_uniform(rng, 1.05, 2.2)
            body = replace(body, width_mm=width_mm, length_mm=width_mm * rng.uniform(1, 1.4))
            if rng.random() < 0.25:  # the large rods of secretory disease
                body = replace(body, width_mm=rng.uniform(0.5, 1), length_mm=rng.uniform(2.5, 5))
        peak = noise * log_uniform(rng, 16, 55) * body.width_mm**0.7
        add_speck(canvas.layer, canvas.spacing_mm, body, peak, rng.uniform(0.04, 0.12), rng)
        singles.append(body)
    return singles
