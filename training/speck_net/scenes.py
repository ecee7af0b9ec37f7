"""A training scene: a real breast as another scanner would show it, with things planted in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from models.loader import Model
from node.batch.evaluate.labels import LabelledImage
from pipeline.anatomy import Anatomy, find_anatomy
from pipeline.field import PITCH_MM, Field, cut_patches
from pipeline.grid import AS_STORED, Grid
from pipeline.outlines import as_outline, fill_outline
from pipeline.records import Mammogram, Point
from pipeline.speck_net.specks import speck_field
from training.simulate.scanner import Scanner
from training.simulate.specks import log_uniform, noise_near
from training.speck_net.planting import Canvas, Graft, plant, strew
from training.speck_net.subtle import plant_subtle

GRAFT_PX = 161
SKIN_MM = 4  # lesions grow in the gland; what gathers in the skin is benign


@dataclass(frozen=True, kw_only=True)
class Source:
    """A labelled image, cut to its breast, on square pixels, turned as its anatomy says."""

    label: LabelledImage
    pixels: np.ndarray
    spacing_mm: float
    breast: np.ndarray
    clusters: list[np.ndarray]
    noise: float


@dataclass(frozen=True, kw_only=True)
class Scene:
    """Places are on the canvas; `field.from_stored` brings them to the field."""

    field: Field
    canvas: Canvas
    real_clusters: list[np.ndarray]


def load_source(label: LabelledImage, anatomy_model: Model) -> Source:
    mammogram = label.load()
    spacing_mm = max(*mammogram.spacing_mm, 0.07)  # anything finer only costs time
    anatomy = find_anatomy(mammogram, anatomy_model)
    grid = Grid.over(mammogram, spacing_mm, anatomy.orientation)
    breast = grid.from_stored(anatomy.breast)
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


def make_scene(
    source: Source,
    rng: np.random.Generator,
    *,
    apart_mm: float | None,
    lesion_share: float,
    strewn_share: float,
    grafts: Sequence[Graft] = (),
    subtle: bool = False,
) -> Scene:
    """Plants something about every `apart_mm`, or nothing if that is None. `subtle` plants only small lesions."""
    # Misstating the pixel size gives breasts, vessels and grain of other sizes.
    source_mm = source.spacing_mm * (log_uniform(rng, 0.8, 1.2) if rng.random() < 0.5 else 1)
    scanner = Scanner.random(source_mm, rng)
    tissue = scanner.scan(source.pixels, source_mm, source.noise, rng)
    scale = np.divide(tissue.shape, source.pixels.shape)[::-1]
    breast = (source.breast + 0.5) * scale - 0.5
    canvas = Canvas(
        tissue=tissue,
        layer=np.zeros_like(tissue),
        breast=fill_outline(breast, tissue.shape),
        spacing_mm=scanner.spacing_mm,
        resolution_mm=float(np.hypot(max(source_mm, scanner.spacing_mm), scanner.blur_mm)),
        blur_mm=float(np.hypot(scanner.unsharpness_mm(source_mm), rng.uniform(0, 0.4) * source_mm)),
    )
    if apart_mm:
        if rng.random() < strewn_share:
            strew(canvas, tuple((breast.min(axis=0) + breast.max(axis=0)) * (0.4, 0.5)), rng)
        for site in _sites(breast, apart_mm / scanner.spacing_mm, SKIN_MM / scanner.spacing_mm, rng):
            (plant_subtle if subtle else plant)(canvas, site, grafts, lesion_share, rng)
        canvas.layer *= canvas.breast
        if rng.random() < 0.4:  # many vendors' processing leaves a dark halo around whatever is bright
            scanner = replace(scanner, sharpening=rng.uniform(0, 0.8), sharpening_mm=0.4)
        tissue = tissue + scanner.sharpen(canvas.layer) / (1 + 0.7 * scanner.sharpening)
    # On film an outline may lie well outside the skin, or inside it.
    outline = breast + (breast - breast.mean(axis=0)) * rng.normal(0.005, 0.012)
    return Scene(
        field=_field(tissue, scanner.spacing_mm, outline),
        canvas=canvas,
        real_clusters=[(cluster + 0.5) * scale - 0.5 for cluster in source.clusters],
    )


def cut_grafts(source: Source) -> list[Graft]:
    """One from the middle of each labelled cluster that shows at least three peaks."""
    field = _field(source.pixels, source.spacing_mm, source.breast)
    tissue = cv2.morphologyEx(cv2.blur(field.pixels, (5, 5)), cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    grafts = []
    for outline in map(field.from_stored, source.clusters):
        cores = ((field.band > 3.5) & fill_outline(outline, field.band.shape)).view(np.uint8)
        weight = np.minimum(
            3 * cv2.GaussianBlur(cv2.dilate(cores, np.ones((2, 2))).astype("f4"), (0, 0), 1), 1
        )
        middle = outline.mean(axis=0, keepdims=True).round().astype(int)
        noise = float(np.median([noise_near(field.pixels, PITCH_MM, point) for point in outline.tolist()]))
        stamp = cut_patches(weight * np.maximum(field.pixels - tissue, 0) / noise, middle, GRAFT_PX)[0]
        places = cv2.connectedComponentsWithStats(cut_patches(cores, middle, GRAFT_PX)[0])[3][1:]
        if len(places) >= 3:
            grafts.append(Graft(stamp=stamp, offsets=places - GRAFT_PX // 2, resolution_mm=source.spacing_mm))
    return grafts


def _field(pixels: np.ndarray, spacing_mm: float, breast: np.ndarray) -> Field:
    anatomy = Anatomy(breast=as_outline(breast), pectoral=None, orientation=AS_STORED)
    return speck_field(Mammogram(pixels=pixels, spacing_mm=(spacing_mm, spacing_mm)), anatomy)


def _sites(breast: np.ndarray, apart_px: float, skin_px: float, rng: np.random.Generator) -> list[Point]:
    starts, ends = breast.min(axis=0) + rng.random(2) * apart_px, breast.max(axis=0)
    lattice = np.stack(np.meshgrid(*map(np.arange, starts, ends, (apart_px, apart_px))), -1).reshape(-1, 2)
    outline, wall = breast.astype(np.float32), float(breast[:, 0].min())

    def depth(x: float, y: float) -> float:
        return cv2.pointPolygonTest(outline, (x, y), True)

    return [
        (x, y)
        for x, y in lattice.tolist()
        if depth(x, y) > 0 and depth(max(x, wall + 3 * skin_px), y) > skin_px
    ]
