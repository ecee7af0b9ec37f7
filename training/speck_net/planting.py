"""Plants lesions, benign bodies and look-alikes on a layer over real tissue, and notes where they are."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.random import Generator

from pipeline.field import PITCH_MM
from pipeline.records import Calcification, Point
from training.simulate.lookalikes import LOOKALIKES, winding_path
from training.simulate.specks import add_cluster, add_speck, log_uniform, noise_near, paste, random_speck

LOOKALIKE_SHARES = (0.42, 0.22, 0.08, 0.12, 0.06, 0.07, 0.03)


@dataclass(frozen=True, kw_only=True)
class Graft:
    """The specks of a real cluster without their tissue, in noise units on the working grid."""

    stamp: np.ndarray
    offsets: np.ndarray  # of the specks from the stamp's middle
    resolution_mm: float


@dataclass(kw_only=True)
class Canvas:
    tissue: np.ndarray
    layer: np.ndarray
    breast: np.ndarray  # boolean
    spacing_mm: float
    resolution_mm: float  # the pixel size that would explain the tissue's unsharpness
    blur_mm: float  # what a planted speck must gain to be as unsharp as a real one
    bodies: list[Calcification] = field(default_factory=list)  # every simulated one, in a cluster or not
    clusters: list[np.ndarray] = field(default_factory=list)  # the places of each one's specks

    def draw(self, on: np.ndarray, body: Calcification, peak: float, blur_mm: float, rng: Generator) -> None:
        add_speck(on, self.spacing_mm, body, peak, float(np.hypot(blur_mm, self.blur_mm)), rng)
        self.bodies.append(body)


def plant(canvas: Canvas, site: Point, grafts: Sequence[Graft], lesion_share: float, rng: Generator) -> None:
    noise = noise_near(canvas.tissue, canvas.spacing_mm, site)
    if not noise:  # clipped or blank
        return
    sharp_enough = [graft for graft in grafts if graft.resolution_mm < 1.3 * canvas.resolution_mm]
    lesion, kind = rng.random() < lesion_share, rng.random()
    if lesion and kind < 0.25 and sharp_enough:
        plant_graft(canvas, site, noise, sharp_enough[rng.integers(len(sharp_enough))], rng)
    elif lesion and kind > 0.85:
        _plant_casts(canvas, site, noise, rng)
    elif lesion:
        _plant_cluster(canvas, site, noise, rng)
    elif kind < 0.35:
        _plant_benign(canvas, site, noise, rng)
    elif kind < 0.45:
        _plant_fragments(canvas, site, noise, rng)
    else:
        lookalike = LOOKALIKES[rng.choice(len(LOOKALIKES), p=LOOKALIKE_SHARES)]
        paste(canvas.layer, noise * lookalike(canvas.spacing_mm, rng), round(site[0]), round(site[1]))


def strew(canvas: Canvas, center: Point, rng: Generator) -> None:
    """Benign dots all over the gland, or else a lesion several centimetres long. Both join the tissue."""
    lesion = rng.random() < 0.25
    sigmas_mm = rng.uniform((7, 4), (16, 9)) if lesion else rng.uniform(15, 35, 2)
    per_mm2 = log_uniform(rng, 0.12, 0.9) if lesion else log_uniform(rng, 0.004, 0.035)
    offsets_mm = rng.normal(0, rng.permutation(sigmas_mm), (round(2 * np.pi * sigmas_mm.prod() * per_mm2), 2))
    places = center + offsets_mm / canvas.spacing_mm
    places = places[((places >= 0) & (places + 1 <= canvas.tissue.shape[::-1])).all(axis=1)]
    places = places[canvas.breast[tuple(places.astype(int).T[::-1])]]
    peak = noise_near(canvas.tissue, canvas.spacing_mm, center) * log_uniform(rng, 7, 16)
    typical_mm = log_uniform(rng, 0.18, 0.4)
    _add_specks(canvas, canvas.tissue, places, typical_mm, peak * visibility(canvas.resolution_mm), rng)
    if lesion:
        canvas.clusters.append(places)


def visibility(resolution_mm: float) -> float:
    """Unsharpness spreads a speck thin: on coarse film the same lesion shows fewer and fainter ones."""
    return min(0.14 / resolution_mm, 1) ** 0.8


def _plant_cluster(canvas: Canvas, site: Point, noise: float, rng: Generator) -> None:
    """Real clusters hold a few clear specks among many faint ones, and some are a dense powder."""
    powder = rng.random() < 0.15
    seen = visibility(canvas.resolution_mm)
    peak = log_uniform(rng, 4, 9) if powder else log_uniform(rng, 5, 17)
    if rng.random() < 0.1:  # dense casts, or an image with hardly any noise
        peak *= log_uniform(rng, 2, 6)
    specks = add_cluster(
        canvas.layer,
        canvas.spacing_mm,
        site,
        rng,
        count=round(log_uniform(rng, 25, 90) if powder else log_uniform(rng, 6 * seen, 30)),
        peak=noise * peak * seen,
        spread=rng.uniform(0.4, 0.8) if powder else rng.uniform(0.6, 1.15),
        variety=rng.uniform(0.2, 0.45),
        rod_shares=(0, 0, 0, 0.05, 0.05, 0.1, 0.1, 0.4, 0.9),
        rod_mm=rng.choice([1.3, 1.8, 3]),
        unsharpness_mm=canvas.blur_mm,
    )
    if len(specks) >= 8 and rng.random() < 0.15:  # a coarse body or two do not make a lesion benign
        for _ in range(rng.integers(1, 3)):
            _add_coarse(canvas, tuple(site + rng.normal(0, 2, 2) / canvas.spacing_mm), noise * peak / 14, rng)
    if rng.random() < 0.4:
        _add_haze(canvas, specks, noise, rng)
    canvas.bodies += specks
    canvas.clusters.append(np.array([(speck.x, speck.y) for speck in specks]).reshape(-1, 2))


def _plant_casts(canvas: Canvas, site: Point, noise: float, rng: Generator) -> None:
    """Rods and dots that line a duct and its branches: the most suspicious form, and the most like an artery."""
    ducts = [winding_path(rng, rng.uniform(5, 16), bend=0.15)]
    for _ in range(rng.integers(4)):
        ducts.append(rng.choice(ducts[0]) + winding_path(rng, rng.uniform(2, 8), bend=0.15))
    middle_mm, typical_mm, casts = ducts[0].mean(axis=0), log_uniform(rng, 0.2, 0.42), []
    gap_mm, rod_share = log_uniform(rng, 0.4, 1.6), rng.uniform(0.1, 0.7)
    for duct in ducts:
        along_mm = 0.0
        while (step := round(4 * along_mm)) + 1 < len(duct):
            x, y = (site + (duct[step] - middle_mm + rng.normal(0, 0.2, 2)) / canvas.spacing_mm).tolist()
            dx, dy = duct[step + 1] - duct[step]
            angle_deg = float(np.degrees(np.arctan2(dy, dx)) + rng.normal(0, 15))
            casts.append(replace(random_speck((x, y), typical_mm, rod_share, rng, 2.2), angle_deg=angle_deg))
            along_mm += casts[-1].length_mm + rng.exponential(gap_mm)
    peak = noise * log_uniform(rng, 6, 28) * visibility(canvas.resolution_mm)
    for cast in casts:
        canvas.draw(canvas.layer, cast, peak * rng.lognormal(0, 0.35), rng.uniform(0.04, 0.1), rng)
    if rng.random() < 0.6:
        _add_haze(canvas, casts, noise, rng)
    canvas.clusters.append(np.array([(cast.x, cast.y) for cast in casts]))


def _add_haze(canvas: Canvas, specks: Sequence[Calcification], noise: float, rng: Generator) -> None:
    """The thickened ducts and the unresolved powder that real specks often lie in."""
    sigma_px, reach = log_uniform(rng, 0.3, 1) / canvas.spacing_mm, round(3 / canvas.spacing_mm)
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1, dtype=np.float32) / sigma_px) ** 2)
    stamp = np.outer(bell, bell) * (noise * rng.uniform(1, 5) * min(1, (10 / max(len(specks), 1)) ** 0.5))
    for speck in specks:
        x, y = rng.normal((speck.x, speck.y), 0.7 * sigma_px)
        paste(canvas.layer, stamp * rng.random(), round(x), round(y))


def plant_graft(canvas: Canvas, site: Point, noise: float, graft: Graft, rng: Generator) -> None:
    scale = PITCH_MM / canvas.spacing_mm * log_uniform(rng, 0.85, 1.25)
    reach, middle = round(len(graft.stamp) * scale * 0.71), len(graft.stamp) // 2
    affine = cv2.getRotationMatrix2D((middle, middle), rng.uniform(0, 360), scale)
    affine[:, 2] += reach - middle
    stamp = cv2.warpAffine(graft.stamp, affine, (2 * reach + 1, 2 * reach + 1), flags=cv2.INTER_CUBIC)
    fading = min(visibility(canvas.resolution_mm) / visibility(graft.resolution_mm), 1)
    x, y = round(site[0]), round(site[1])
    paste(canvas.layer, stamp * (noise * fading * log_uniform(rng, 0.8, 1.4)), x, y)
    canvas.clusters.append(graft.offsets @ affine[:, :2].T + (x, y))


def _plant_benign(canvas: Canvas, site: Point, noise: float, rng: Generator) -> None:
    """A few scattered specks, or a group of coarse bodies."""
    coarse = rng.random() < 0.55
    for _ in range(rng.integers(1, 8)):
        x, y = (site + rng.normal(0, 2.5 if coarse else 8, 2) / canvas.spacing_mm).tolist()
        if coarse:
            _add_coarse(canvas, (x, y), noise, rng)
        else:
            _add_dense(canvas, random_speck((x, y), log_uniform(rng, 0.18, 0.7), 0.05, rng), noise, rng)


def _add_coarse(canvas: Canvas, center: Point, noise: float, rng: Generator) -> None:
    width_mm = log_uniform(rng, 1.05, 2.2)
    length_mm = width_mm * rng.uniform(1, 1.4)
    if rng.random() < 0.25:  # the large rods of secretory disease
        width_mm, length_mm = rng.uniform(0.5, 1), rng.uniform(2.5, 5)
    body = replace(random_speck(center, 1, 0, rng), width_mm=width_mm, length_mm=length_mm)
    _add_dense(canvas, body, noise, rng)


def _add_dense(canvas: Canvas, body: Calcification, noise: float, rng: Generator) -> None:
    peak = noise * log_uniform(rng, 14, 80) * body.width_mm**0.7
    canvas.draw(canvas.layer, body, peak, rng.uniform(0.03, 0.12), rng)


def _plant_fragments(canvas: Canvas, site: Point, noise: float, rng: Generator) -> None:
    """One benign body of about a millimetre, in lobes or pieces that each look like a speck."""
    places = site + rng.normal(0, rng.uniform(0.25, 0.55), (rng.integers(2, 6), 2)) / canvas.spacing_mm
    _add_specks(canvas, canvas.layer, places, rng.uniform(0.3, 0.6), noise * log_uniform(rng, 14, 40), rng)


def _add_specks(
    canvas: Canvas, pixels: np.ndarray, places: np.ndarray, typical_mm: float, peak: float, rng: Generator
) -> None:
    for x, y in places.tolist():
        speck = random_speck((x, y), typical_mm, 0.03, rng)
        canvas.draw(pixels, speck, peak * rng.lognormal(0, 0.35), rng.uniform(0.04, 0.1), rng)
