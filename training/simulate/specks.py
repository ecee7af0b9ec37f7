"""Simulated microcalcifications, alone and in clusters, added in place to a float32 image."""

import cv2
import numpy as np

from pipeline.records import Calcification, Point

FINE_MM = 0.03  # shapes are drawn about this finely, then averaged over the pixels


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def noise_near(pixels: np.ndarray, spacing_mm: float, center: Point) -> float:
    """The robust deviation of the detail under about 1 mm, within 4 mm of a point."""
    x, y, reach = round(center[0]), round(center[1]), round(4 / spacing_mm)
    patch = pixels[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach].astype(np.float32)
    detail = cv2.GaussianBlur(patch, (0, 0), 0.08 / spacing_mm) - cv2.GaussianBlur(
        patch, (0, 0), 0.4 / spacing_mm
    )
    return 1.48 * float(np.median(np.abs(detail)))


def paste(pixels: np.ndarray, stamp: np.ndarray, x: int, y: int) -> None:
    """Adds a stamp with its middle pixel at (x, y); what falls outside the image is dropped."""
    top, left = y - stamp.shape[0] // 2, x - stamp.shape[1] // 2
    target = pixels[max(top, 0) : max(top + stamp.shape[0], 0), max(left, 0) : max(left + stamp.shape[1], 0)]
    target += stamp[max(-top, 0) :, max(-left, 0) :][: target.shape[0], : target.shape[1]]


def render_body(
    speck: Calcification, spacing_mm: float, blur_mm: float, rng: np.random.Generator
) -> np.ndarray:
    """A bent, lumpy ellipsoid as a detector sees it, with a peak of 1, around the pixel nearest to it."""
    reach = int((speck.length_mm * 0.65 + 2.5 * blur_mm) / spacing_mm) + 1
    side = 2 * reach + 1
    fine = max(round(spacing_mm / max(FINE_MM, speck.width_mm / 10)), 1)
    steps = ((np.arange(side * fine, dtype=np.float32) + 0.5) / fine - 0.5 - reach) * spacing_mm
    x = steps - (speck.x - round(speck.x)) * spacing_mm
    y = steps[:, None] - (speck.y - round(speck.y)) * spacing_mm
    cos, sin = float(np.cos(np.radians(speck.angle_deg))), float(np.sin(np.radians(speck.angle_deg)))
    along = (x * cos + y * sin) * (2 / speck.length_mm)
    across = (y * cos - x * sin) * (2 / speck.width_mm) + rng.normal(0, 0.35) * (along**2 - 0.3)
    lumps = cv2.resize(rng.random((6, 6), np.float32), along.shape, interpolation=cv2.INTER_CUBIC)
    body = np.sqrt(np.maximum(1 - along**2 - across**2, 0)) * (1 + rng.uniform(0, 1.2) * (lumps - 0.5))
    blurred = cv2.GaussianBlur(body, (0, 0), blur_mm * fine / spacing_mm)
    stamp = cv2.resize(blurred, (side, side), interpolation=cv2.INTER_AREA)
    return stamp / max(float(stamp.max()), 1e-6)


def random_speck(
    center: Point, typical_mm: float, rod_share: float, rng: np.random.Generator, rod_mm: float = 1.8
) -> Calcification:
    width_mm = min(max(typical_mm * rng.lognormal(0, 0.3), 0.1), 0.8)
    length_mm = width_mm * rng.uniform(1, 1.7)
    if rng.random() < rod_share:
        width_mm, length_mm = min(width_mm, 0.35), rng.uniform(0.6, rod_mm)
    x, y = center
    return Calcification(
        x=x, y=y, score=1, length_mm=length_mm, width_mm=width_mm, angle_deg=rng.uniform(0, 180)
    )


def cluster_layout(rng: np.random.Generator, count: int) -> np.ndarray:
    """Offsets in mm, (count, 2): a round or drawn-out cloud, often in clumps, where some specks touch."""
    radius_mm = rng.uniform(0.45, 1.2) * count**0.5
    offsets = rng.normal(0, radius_mm * 0.6, (count, 2))
    if rng.random() < 0.4:
        clumps = offsets[: max(count // 5, 2)]
        offsets = clumps[rng.integers(len(clumps), size=count)] + rng.normal(0, 0.9, (count, 2))
    stretch, turn = log_uniform(rng, 1, 1.8), rng.uniform(0, np.pi)
    return offsets * (stretch, 1 / stretch) @ [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]


def add_speck(
    pixels: np.ndarray,
    spacing_mm: float,
    speck: Calcification,
    peak: float,
    blur_mm: float,
    rng: np.random.Generator,
) -> None:
    paste(pixels, peak * render_body(speck, spacing_mm, blur_mm, rng), round(speck.x), round(speck.y))


def add_cluster(
    pixels: np.ndarray,
    spacing_mm: float,
    center: Point,
    rng: np.random.Generator,
    *,
    count: int | None = None,
    peak: float | None = None,
    spread: float = 1.0,
    variety: float = 0.25,
    rod_shares: tuple[float, ...] = (0.0, 0.1, 0.4),
    rod_mm: float = 1.8,
    unsharpness_mm: float = 0.0,
) -> list[Calcification]:
    """Adds a cluster and returns those of its specks that are in the image.

    `peak` is a typical speck's height, by default 7 to 22 times the noise there, and `variety` the
    deviation of its logarithm. `spread` scales the distances between specks. The share of rods is
    one of `rod_shares`, and none is longer than `rod_mm`. `unsharpness_mm` adds to the detector's blur.
    """
    peak = peak or noise_near(pixels, spacing_mm, center) * log_uniform(rng, 7, 22)
    typical_mm, blur_mm = log_uniform(rng, 0.18, 0.45), np.hypot(rng.uniform(0.04, 0.1), unsharpness_mm)
    rod_share = rng.choice(rod_shares)
    offsets_mm = spread * cluster_layout(rng, count or round(log_uniform(rng, 5, 30)))
    specks = []
    for x, y in (center + offsets_mm / spacing_mm).tolist():
        if 0 <= x <= pixels.shape[1] - 1 and 0 <= y <= pixels.shape[0] - 1:
            speck = random_speck((x, y), typical_mm, rod_share, rng, rod_mm)
            height = peak * rng.lognormal(0, variety) * (speck.width_mm / typical_mm) ** 0.7
            add_speck(pixels, spacing_mm, speck, height, blur_mm, rng)
            specks.append(speck)
    return specks
