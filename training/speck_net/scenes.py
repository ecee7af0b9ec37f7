"""A training scene: a real breast as another scanner would show it, with things planted in it."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from node.batch.evaluate.labels import CropKind
from pipeline.anatomy import Anatomy
from pipeline.grid import AS_STORED
from pipeline.outlines import as_outline, fill_outline
from pipeline.records import Mammogram, Point
from pipeline.speck_net.relief import Relief, make_relief
from training.crops import graft, pick
from training.simulate.flaws import FLAWS, marker, retone
from training.simulate.scanner import Scanner
from training.simulate.specks import log_uniform, noise_near
from training.speck_net.benign import plant_benign, strew, strew_in_groups
from training.speck_net.canvas import Canvas, Stock
from training.speck_net.lesions import plant_lesion
from training.speck_net.sources import Source

SKIN_MM = 4  # lesions grow in the gland; what gathers in the skin is benign
FLAWED_SHARE, RETONED_SHARE = 0.25, 0.3


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Something is planted about every `apart_mm`. What the shares leave goes to simulated benign things."""

    apart_mm: float
    crop_shares: dict[CropKind, float]
    lesion_share: float
    strewn_share: float  # of the scenes
    adenosis_share: float = 0.0  # likewise
    marker_share: float = 0.0  # of the sites


@dataclass(frozen=True, kw_only=True)
class Scene:
    """Places are on the canvas; `relief.from_stored` brings them to the relief."""

    relief: Relief
    canvas: Canvas


def make_scene(source: Source, stock: Stock, recipe: Recipe, rng: Generator) -> Scene:
    # Misstating the pixel size gives breasts, vessels and grain of other sizes.
    source_mm = source.spacing_mm * (log_uniform(rng, 0.8, 1.2) if rng.random() < 0.5 else 1)
    scanner = Scanner.random(source_mm, rng)
    tissue = scanner.scan(source.pixels, source_mm, source.noise, rng).astype(np.float32, copy=False)
    breast = (source.breast + 0.5) * np.divide(tissue.shape, source.pixels.shape)[::-1] - 0.5
    canvas = Canvas(
        tissue=tissue,
        layer=np.zeros_like(tissue),
        lookalikes=np.zeros_like(tissue),
        breast=fill_outline(breast, tissue.shape),
        spacing_mm=scanner.spacing_mm,
        resolution_mm=float(np.hypot(max(source_mm, scanner.spacing_mm), scanner.blur_mm)),
        blur_mm=float(np.hypot(scanner.unsharpness_mm(source_mm), rng.uniform(0, 0.4) * source_mm)),
        stock=stock,
    )
    sites = _sites(breast, recipe.apart_mm / scanner.spacing_mm, SKIN_MM / scanner.spacing_mm, rng)
    _plant(canvas, sites, recipe, rng)
    if rng.random() < 0.4:  # many vendors' processing leaves a dark halo around whatever is bright
        scanner = replace(scanner, sharpening=rng.uniform(0, 0.8), sharpening_mm=0.4)
    pixels = tissue + scanner.sharpen(canvas.layer) / np.float32(1 + 0.7 * scanner.sharpening)
    if rng.random() < RETONED_SHARE:
        retone(pixels, pixels[::8, ::8][canvas.breast[::8, ::8]], rng)
    # On film an outline may lie well outside the skin, or inside it.
    outline = as_outline(breast + (breast - breast.mean(axis=0)) * rng.normal(0.005, 0.012))
    anatomy = Anatomy(breast=outline, pectoral=None, orientation=AS_STORED)
    mammogram = Mammogram(pixels=pixels, spacing_mm=(scanner.spacing_mm,) * 2)
    return Scene(relief=make_relief(mammogram, anatomy), canvas=canvas)


def _plant(canvas: Canvas, sites: list[Point], recipe: Recipe, rng: Generator) -> None:
    def noise_at(site: Point) -> float:
        return noise_near(canvas.tissue, canvas.spacing_mm, site)

    if not sites:
        return
    usual = float(np.median([noise_at(site) for site in sites[:9]]))
    if rng.random() < FLAWED_SHARE:
        for site in sites[:2]:
            FLAWS[rng.integers(len(FLAWS))](canvas.tissue, canvas.spacing_mm, site, usual, rng)
    kinds, shares = list(recipe.crop_shares), np.cumsum([*recipe.crop_shares.values(), recipe.lesion_share])
    # Crops take the place of what is there, so they go in first.
    for choice, site in sorted(
        zip(np.searchsorted(shares, rng.random(len(sites))).tolist(), sites, strict=True)
    ):
        if (noise := noise_at(site)) <= 0.3 * usual:  # clipped or blank
            continue
        if choice >= len(kinds):
            (plant_lesion if choice == len(kinds) else plant_benign)(canvas, site, noise, rng)
        elif (crop := pick(canvas.stock.crops, kinds[choice], rng)) and (
            corners := graft(canvas.tissue, canvas.spacing_mm, site, crop, rng)
        ) is not None:
            canvas.grafts.append((crop, corners))
    for site in sites[: rng.binomial(len(sites), recipe.marker_share)] if recipe.marker_share else ():
        marker(canvas.tissue, canvas.spacing_mm, site, noise_at(site), rng)
    if rng.random() < recipe.strewn_share:
        strew(canvas, usual, rng)
    if recipe.adenosis_share and rng.random() < recipe.adenosis_share:
        strew_in_groups(canvas, usual, rng)


def _sites(breast: np.ndarray, apart_px: float, skin_px: float, rng: Generator) -> list[Point]:
    """In random order."""
    starts, ends = breast.min(axis=0) + rng.random(2) * apart_px, breast.max(axis=0)
    lattice = np.stack(np.meshgrid(*map(np.arange, starts, ends, (apart_px, apart_px))), -1).reshape(-1, 2)
    outline, wall = breast.astype(np.float32), float(breast[:, 0].min())

    def depth(x: float, y: float) -> float:
        return cv2.pointPolygonTest(outline, (x, y), True)

    return [
        (x, y)
        for x, y in rng.permutation(lattice).tolist()
        if depth(x, y) > 0 and depth(max(x, wall + 3 * skin_px), y) > skin_px
    ]
