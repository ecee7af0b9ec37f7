"""Plants simulated lesions, from glaring to barely there. `noise` is the canvas's own at the site."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pipeline.records import Calcification, Point
from training.simulate.lookalikes import winding_path
from training.simulate.specks import add_cluster, cluster_layout, log_uniform, paste, random_speck
from training.speck_net.benign import add_coarse
from training.speck_net.canvas import Canvas

REAL_SPECK_SHARE = 0.5  # of the forms that can be made of either


def plant_lesion(canvas: Canvas, site: Point, noise: float, rng: Generator) -> None:
    forms, first = list(FORMS), len(canvas.bodies)
    forms[rng.choice(len(forms), p=list(FORMS.values()))](canvas, site, noise * canvas.visibility, rng)
    specks = canvas.bodies[first:]
    canvas.clusters.append(np.array([(speck.x, speck.y) for speck in specks]).reshape(-1, 2))
    if rng.random() < 0.35:
        _add_haze(canvas, specks, noise, rng)
    if len(specks) >= 8 and rng.random() < 0.15:  # a coarse body or two do not make a lesion benign
        for _ in range(rng.integers(1, 3)):
            add_coarse(canvas, tuple(site + rng.normal(0, 2, 2) / canvas.spacing_mm), noise, rng)


def _cloud(canvas: Canvas, site: Point, noise: float, rng: Generator) -> None:
    """A few clear specks among many faint ones, or a dense powder."""
    powder = rng.random() < 0.2
    peak = log_uniform(rng, 3.5, 9) if powder else log_uniform(rng, 5, 17)
    if rng.random() < 0.1:  # dense casts, or an image with hardly any noise
        peak *= log_uniform(rng, 2, 6)
    canvas.bodies += add_cluster(
        canvas.layer,
        canvas.spacing_mm,
        site,
        rng,
        count=round(log_uniform(rng, 25, 90) if powder else log_uniform(rng, 6 * canvas.visibility, 30)),
        peak=noise * peak,
        spread=rng.uniform(0.4, 0.8) if powder else rng.uniform(0.6, 1.15),
        variety=rng.uniform(0.2, 0.45),
        rod_shares=(0, 0, 0, 0.05, 0.05, 0.1, 0.1, 0.4, 0.9),
        rod_mm=rng.choice([1.3, 1.8, 3]),
        unsharpness_mm=canvas.blur_mm,
    )


def _casts(canvas: Canvas, site: Point, noise: float, rng: Generator) -> None:
    """Rods and dots that line a duct and its branches: the most suspicious form, and the most like an artery."""
    ducts = [winding_path(rng, rng.uniform(5, 16), bend=0.15)]
    for _ in range(rng.integers(4)):
        ducts.append(rng.choice(ducts[0]) + winding_path(rng, rng.uniform(2, 8), bend=0.15))
    middle_mm, typical_mm = ducts[0].mean(axis=0), log_uniform(rng, 0.2, 0.42)
    gap_mm, rod_share, peak = (
        log_uniform(rng, 0.4, 1.6),
        rng.uniform(0.1, 0.7),
        noise * log_uniform(rng, 6, 28),
    )
    for duct in ducts:
        along_mm = 0.0
        while (step := round(4 * along_mm)) + 1 < len(duct):
            x, y = (site + (duct[step] - middle_mm + rng.normal(0, 0.2, 2)) / canvas.spacing_mm).tolist()
            dx, dy = duct[step + 1] - duct[step]
            angle_deg = float(np.degrees(np.arctan2(dy, dx)) + rng.normal(0, 15))
            cast = replace(random_speck((x, y), typical_mm, rod_share, rng, 2.2), angle_deg=angle_deg)
            canvas.draw(cast, peak * rng.lognormal(0, 0.35), rng.uniform(0.04, 0.1), rng)
            along_mm += cast.length_mm + rng.exponential(gap_mm)


def _group(canvas: Canvas, site: Point, noise: float, rng: Generator) -> None:
    offsets_mm = cluster_layout(rng, round(log_uniform(rng, 6, 30))) * rng.uniform(0.5, 1.1)
    _add(canvas, site, offsets_mm, log_uniform(rng, 0.2, 0.45), noise * log_uniform(rng, 4.5, 16), rng)


def _sparse(canvas: Canvas, site: Point, noise: float, rng: Generator) -> None:
    offsets_mm = rng.normal(0, rng.uniform(0.7, 2.2), (rng.integers(4, 8), 2))
    _add(canvas, site, offsets_mm, log_uniform(rng, 0.2, 0.5), noise * log_uniform(rng, 6, 22), rng)


def _faint(canvas: Canvas, site: Point, noise: float, rng: Generator) -> None:
    offsets_mm = rng.normal(0, rng.uniform(0.8, 3.5), (rng.integers(8, 30), 2))
    _add(canvas, site, offsets_mm, log_uniform(rng, 0.18, 0.45), noise * log_uniform(rng, 3.2, 6), rng)


def _heterogeneous(canvas: Canvas, site: Point, noise: float, rng: Generator) -> None:
    """Irregular bodies of up to a millimetre that tend to merge, with fine ones among them."""
    offsets_mm = rng.normal(0, rng.uniform(0.7, 2.6), (rng.integers(4, 14), 2))
    _add(canvas, site, offsets_mm, rng.uniform(0.45, 0.75), noise * log_uniform(rng, 8, 45), rng)


def _ductal(canvas: Canvas, site: Point, noise: float, rng: Generator) -> None:
    """A short row, as in one duct."""
    along = rng.uniform(-1, 1, rng.integers(5, 10)) * rng.uniform(2, 6)
    across = rng.normal(0, 0.05) * along**2 + rng.normal(0, rng.uniform(0.3, 0.8), len(along))
    row = (along + 1j * across) * np.exp(1j * rng.uniform(0, np.pi))
    offsets_mm = np.column_stack([row.real, row.imag])
    _add(canvas, site, offsets_mm, log_uniform(rng, 0.2, 0.45), noise * log_uniform(rng, 6, 20), rng)


def _wide(canvas: Canvas, site: Point, noise: float, rng: Generator) -> None:
    sigmas_mm = rng.permutation(rng.uniform((4, 3), (7, 5)))
    count = round(2 * np.pi * sigmas_mm.prod() * log_uniform(rng, 0.2, 1.2))
    offsets_mm = rng.normal(0, sigmas_mm, (count, 2))
    _add(canvas, site, offsets_mm, log_uniform(rng, 0.18, 0.4), noise * log_uniform(rng, 6, 30), rng)


FORMS = {
    _cloud: 0.22,
    _casts: 0.11,
    _group: 0.2,
    _sparse: 0.13,
    _faint: 0.17,
    _heterogeneous: 0.08,
    _ductal: 0.06,
    _wide: 0.03,
}


def _add(
    canvas: Canvas, site: Point, offsets_mm: np.ndarray, typical_mm: float, peak: float, rng: Generator
) -> None:
    places = site + offsets_mm / canvas.spacing_mm
    canvas.scatter(places, typical_mm, peak, rng, real=rng.random() < REAL_SPECK_SHARE)


def _add_haze(canvas: Canvas, specks: Sequence[Calcification], noise: float, rng: Generator) -> None:
    """The thickened ducts and the unresolved powder that real specks often lie in."""
    sigma_px, reach = log_uniform(rng, 0.3, 1) / canvas.spacing_mm, round(3 / canvas.spacing_mm)
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1, dtype=np.float32) / sigma_px) ** 2)
    stamp = np.outer(bell, bell) * (noise * rng.uniform(1, 5) * min(1, (10 / max(len(specks), 1)) ** 0.5))
    for speck in specks:
        x, y = rng.normal((speck.x, speck.y), 0.7 * sigma_px)
        paste(canvas.layer, stamp * rng.random(), round(x), round(y))
