"""Single real specks, lifted off their tissue, so that they can be planted elsewhere with an exact label.

Nobody labelled them. In a picture that is known to hold calcifications, a compact peak far above the noise is one.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from pipeline.bodies import measure_bodies
from pipeline.cutout import band_pass, cut_patches
from pipeline.records import Calcification, Point
from training.simulate.specks import paste

STAMP_MM, SIDE_PX = 0.07, 41
MOST_A_PICTURE = 40
MAX_LENGTH_MM, MAX_WIDTH_MM, MAX_ELONGATION = 1.3, 0.65, 3.5
COARSEST_MM = 0.125  # coarser pixels would stamp their own shape on a speck


@dataclass(frozen=True, kw_only=True)
class RealSpeck:
    stamp: np.ndarray  # at STAMP_MM, with a peak of 1
    body: Calcification  # on the stamp


def lift_specks(
    pixels: np.ndarray, spacing_mm: tuple[float, float], least_contrast: float
) -> list[RealSpeck]:
    if max(spacing_mm) > COARSEST_MM:
        return []
    down, across = np.divide(spacing_mm, STAMP_MM)
    method = cv2.INTER_AREA if down * across < 1 else cv2.INTER_CUBIC
    pixels = cv2.resize(pixels.astype(np.float32), None, fx=across, fy=down, interpolation=method)
    band = band_pass(pixels, (0.08 / STAMP_MM, 0.3 / STAMP_MM))
    noise = 1.48 * np.median(np.abs(band[np.abs(band) > 1e-3 * band.std()]))
    y, x = np.nonzero(band >= np.maximum(cv2.dilate(band, np.ones((5, 5))), least_contrast * noise))
    peaks = np.column_stack([x, y])[np.argsort(-band[y, x])][: 10 * MOST_A_PICTURE]
    lifted = (_lifted(patch, least_contrast) for patch in cut_patches(pixels, peaks, SIDE_PX))
    return [speck for speck in lifted if speck][:MOST_A_PICTURE]


def add_real_speck(
    pixels: np.ndarray,
    spacing_mm: float,
    speck: RealSpeck,
    center: Point,
    peak: float,
    blur_mm: float,
    rng: np.random.Generator,
) -> Calcification:
    """Turned at random. Returns the body as it then lies."""
    turn_deg, scale = rng.uniform(0, 360), rng.uniform(0.8, 1.1)
    reach = round(SIDE_PX / 2 * scale * STAMP_MM / spacing_mm)
    affine = cv2.getRotationMatrix2D((speck.body.x, speck.body.y), -turn_deg, scale * STAMP_MM / spacing_mm)
    affine[:, 2] += np.subtract(center, np.round(center)) + reach - (speck.body.x, speck.body.y)
    blur_mm = np.hypot(blur_mm, 0.3 * max(spacing_mm**2 - STAMP_MM**2, 0) ** 0.5)
    soft = cv2.GaussianBlur(speck.stamp, (0, 0), max(blur_mm / STAMP_MM, 0.1))
    stamp = cv2.warpAffine(soft, affine, (2 * reach + 1,) * 2, flags=cv2.INTER_CUBIC)
    paste(pixels, stamp * (peak / stamp.max()), round(center[0]), round(center[1]))
    return replace(
        speck.body,
        x=center[0],
        y=center[1],
        length_mm=speck.body.length_mm * scale,
        width_mm=speck.body.width_mm * scale,
        angle_deg=(speck.body.angle_deg + turn_deg) % 180,
    )


def _lifted(patch: np.ndarray, least_contrast: float) -> RealSpeck | None:
    """None unless the peak in the middle is a compact body that stands out from the patch's own texture."""
    middle = SIDE_PX // 2
    smooth = cv2.GaussianBlur(patch, (0, 0), 0.7)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (17, 17))
    rise = smooth - cv2.blur(cv2.morphologyEx(smooth, cv2.MORPH_OPEN, disc), (9, 9))
    rise -= np.median(rise)
    if (peak := rise[middle, middle]) < 0.8 * least_contrast * 1.48 * np.median(np.abs(rise)) or peak <= 0:
        return None
    bodies, labels = measure_bodies(rise > peak / 2, rise)
    own = labels[middle, middle] - 1
    length_mm, width_mm = STAMP_MM * bodies.major_px[own], STAMP_MM * bodies.minor_px[own]
    is_compact = length_mm <= min(MAX_LENGTH_MM, MAX_ELONGATION * width_mm) and width_mm <= MAX_WIDTH_MM
    if not is_compact or bodies.peak[own] > 1.2 * peak:
        return None
    core = cv2.dilate((labels == own + 1).astype(np.float32), np.ones((3, 3)))
    stamp = np.minimum(1.5 * cv2.GaussianBlur(core, (0, 0), 1.2), 1) * np.maximum(rise, 0) / peak
    x, y = bodies.points[own].tolist()
    angle_deg = float(bodies.angle_deg[own])
    body = Calcification(x=x, y=y, score=1, length_mm=length_mm, width_mm=width_mm, angle_deg=angle_deg)
    return RealSpeck(stamp=stamp, body=body)
