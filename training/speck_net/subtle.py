"""Plants the lesions that are easiest to miss: a few specks, faint ones, and uncommon forms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from pipeline.records import Point
from training.simulate.specks import log_uniform, noise_near, random_speck
from training.speck_net.planting import Canvas, Graft, plant_graft, visibility

GRAFT_SHARE = 0.35


def plant_subtle(
    canvas: Canvas, site: Point, grafts: Sequence[Graft], lesion_share: float, rng: Generator
) -> None:
    noise = noise_near(canvas.tissue, canvas.spacing_mm, site)
    if not noise or rng.random() >= lesion_share:
        return
    sharp_enough = [graft for graft in grafts if graft.resolution_mm < 1.3 * canvas.resolution_mm]
    if sharp_enough and rng.random() < GRAFT_SHARE:
        plant_graft(canvas, site, noise, thinned(sharp_enough[rng.integers(len(sharp_enough))], rng), rng)
    else:
        FORMS[rng.integers(len(FORMS))](canvas, site, noise * visibility(canvas.resolution_mm), rng)


def thinned(graft: Graft, rng: Generator) -> Graft:
    """Three to seven specks from one part of a real cluster, a little fainter."""
    count = int(rng.integers(3, 8))
    away = np.linalg.norm(graft.offsets - rng.choice(graft.offsets), axis=1)
    kept = rng.permutation(np.argsort(away)[: 2 * count])[:count]
    pixels = np.argwhere(graft.stamp)
    owners = KDTree(graft.offsets).query(pixels[:, ::-1] - len(graft.stamp) // 2)[1]
    stamp = graft.stamp * rng.uniform(0.75, 1)
    stamp[tuple(pixels[~np.isin(owners, kept)].T)] = 0
    return replace(graft, stamp=stamp, offsets=graft.offsets[kept])


def _sparse(canvas: Canvas, site: Point, noise: float, rng: Generator) -> None:
    offsets_mm = rng.normal(0, rng.uniform(0.8, 2.6), (rng.integers(3, 8), 2))
    peak = noise * log_uniform(rng, 7, 22)
    _add_lesion(canvas, site, offsets_mm, log_uniform(rng, 0.2, 0.5), peak, rng)


def _faint(canvas: Canvas, site: Point, noise: float, rng: Generator) -> None:
    offsets_mm = rng.normal(0, rng.uniform(1, 3.5), (rng.integers(6, 25), 2))
    peak = noise * log_uniform(rng, 4, 7)
    _add_lesion(canvas, site, offsets_mm, log_uniform(rng, 0.18, 0.4), peak, rng)


def _heterogeneous(canvas: Canvas, site: Point, noise: float, rng: Generator) -> None:
    """Irregular bodies of up to a millimetre that tend to merge, with fine ones among them."""
    offsets_mm = rng.normal(0, rng.uniform(0.9, 2.6), (rng.integers(4, 14), 2))
    peak = noise * log_uniform(rng, 12, 45)
    _add_lesion(canvas, site, offsets_mm, rng.uniform(0.45, 0.75), peak, rng)


def _ductal(canvas: Canvas, site: Point, noise: float, rng: Generator) -> None:
    """A short row, as in one duct."""
    along = rng.uniform(-1, 1, rng.integers(4, 10)) * rng.uniform(2, 6)
    across = rng.normal(0, 0.05) * along**2 + rng.normal(0, rng.uniform(0.3, 0.8), len(along))
    row = (along + 1j * across) * np.exp(1j * rng.uniform(0, np.pi))
    peak = noise * log_uniform(rng, 7, 20)
    _add_lesion(canvas, site, np.column_stack([row.real, row.imag]), log_uniform(rng, 0.2, 0.45), peak, rng)


FORMS = (_sparse, _faint, _heterogeneous, _ductal)


def _add_lesion(
    canvas: Canvas, site: Point, offsets_mm: np.ndarray, typical_mm: float, peak: float, rng: Generator
) -> None:
    places, blur_mm = site + offsets_mm / canvas.spacing_mm, rng.uniform(0.04, 0.12)
    for x, y in places.tolist():
        speck = random_speck((x, y), typical_mm * rng.lognormal(0, 0.2), 0.1, rng, 1.3)
        height = peak * rng.lognormal(0, 0.3) * (speck.width_mm / typical_mm) ** 0.7
        canvas.draw(canvas.layer, speck, height, blur_mm, rng)
    canvas.clusters.append(places)
