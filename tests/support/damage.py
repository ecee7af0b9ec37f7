"""Ways to ruin a mammogram. Each takes 2D pixels, their spacing in mm and an `(x, y)` in the tissue to aim at."""

from dataclasses import replace

import cv2
import numpy as np


def damaged(mammogram, damage, aim):
    """In the image's own type and on its own grey levels, as a faulty device would have stored it."""
    stored = mammogram.pixels
    step = max(int(np.gcd.reduce(stored[::16, ::16].ravel())), 1)
    pixels = damage(stored.astype(np.float32), mammogram.spacing_mm[0], aim)
    pixels = (pixels / step).round().clip(0, stored.max() // step) * step
    return replace(mammogram, pixels=pixels.astype(stored.dtype))


def _tissue(pixels):
    few = pixels[::8, ::8]
    return few[few > few.min() + 0.1 * np.ptp(few)]


def _noise(pixels, share):
    return share * pixels.max() * np.random.default_rng(0).standard_normal(pixels.shape, np.float32)


def _offsets_mm(pixels, mm, aim):
    y, x = np.ogrid[: pixels.shape[0], : pixels.shape[1]]
    return np.float32(x - aim[0]) * mm, np.float32(y - aim[1]) * mm


def _near(pixels, mm, aim, radius_mm):
    x, y = _offsets_mm(pixels, mm, aim)
    return x * x + y * y < radius_mm**2


def _depths(pixels):
    """Of each column, from 0 at the chest wall to 1 at the nipple."""
    heights = (pixels > 0.15 * pixels.max()).mean(axis=0)
    first, last = np.flatnonzero(heights > 0.05)[[0, -1]]
    depths = (np.arange(len(heights), dtype=np.float32) - first) / (last - first)
    return depths if np.average(depths, weights=heights) < 0.5 else 1 - depths


def _blurred(pixels, sigma_px):
    return cv2.GaussianBlur(pixels, (0, 0), sigma_px)


def lower_half_blank(pixels, mm, aim):
    pixels[len(pixels) // 2 :] = 0
    return pixels


def rows_and_columns_swapped(pixels, mm, aim):
    rows, columns = pixels.shape
    return pixels.reshape(columns, rows) if rows != columns else pixels[:, 100:].reshape(-1, rows)


def saturated(pixels, mm, aim):
    return np.minimum(pixels, np.quantile(_tissue(pixels), 0.2))


def two_grey_levels(pixels, mm, aim):
    return (pixels > np.median(_tissue(pixels))) * pixels.max()


def drowned_in_noise(pixels, mm, aim):
    return pixels + _noise(pixels, 0.15)


def blurred_by_1_mm(pixels, mm, aim):
    return _blurred(pixels, 1 / mm)


def saturated_disc(pixels, mm, aim):
    return np.where(_near(pixels, mm, aim, 14), pixels.max(), pixels)


def blurred_to_a_width_of_1_mm(pixels, mm, aim):
    return _blurred(pixels, 1 / 2.355 / mm)


def moved_by_2_mm(pixels, mm, aim):
    return cv2.blur(pixels, (1, round(2 / mm)))


def blurred_and_noisy(pixels, mm, aim):
    return _blurred(pixels, 1 / mm) + _noise(pixels, 0.01)


def blurred_patch(pixels, mm, aim):
    return np.where(_near(pixels, mm, aim, 20), _blurred(pixels, 1 / mm), pixels)


def noisy_patch(pixels, mm, aim):
    return pixels + _near(pixels, mm, aim, 20) * _noise(pixels, 0.15)


def enlarged_thumbnail(pixels, mm, aim):
    small = cv2.resize(pixels, None, fx=mm, fy=mm, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, pixels.shape[::-1], interpolation=cv2.INTER_LINEAR)


def blocks_of_1_mm(pixels, mm, aim):
    small = cv2.resize(pixels, None, fx=mm, fy=mm, interpolation=cv2.INTER_AREA)
    return cv2.resize(small, pixels.shape[::-1], interpolation=cv2.INTER_NEAREST)


def median_filtered(pixels, mm, aim):
    eight_bits = cv2.convertScaleAbs(pixels, alpha=255 / pixels.max())
    return cv2.medianBlur(eight_bits, round(0.75 / mm) * 2 + 1) * (pixels.max() / 255)


def eight_grey_levels(pixels, mm, aim):
    return (pixels * (7 / pixels.max())).round() * (pixels.max() / 7)


def underexposed(pixels, mm, aim):
    return np.maximum(pixels - np.quantile(_tissue(pixels), 0.6), 0)


def salt_and_pepper(pixels, mm, aim):
    chance = np.random.default_rng(0).random(pixels.shape, np.float32)
    return np.where(chance < 0.1, (chance < 0.05) * pixels.max(), pixels)


def grid_lines(pixels, mm, aim):
    x, _ = _offsets_mm(pixels, mm, aim)
    return pixels * (1 + 0.4 * np.sin(2 * np.pi * x / 0.9))


def values_wrapped(pixels, mm, aim):
    return pixels * 16 % pixels.max()


def rows_shuffled(pixels, mm, aim):
    jitter = np.random.default_rng(0).normal(0, 5 / mm, len(pixels))
    return pixels[np.argsort(np.arange(len(pixels)) + jitter)]


def row_repeated(pixels, mm, aim):
    pixels[round(aim[1] - 10 / mm) :] = pixels[round(aim[1] - 10 / mm)]
    return pixels


def black_band(pixels, mm, aim):
    return pixels * (np.abs(_offsets_mm(pixels, mm, aim)[1]) > 8)


def black_disc(pixels, mm, aim):
    return pixels * ~_near(pixels, mm, aim, 25)


def grey_box(pixels, mm, aim):
    x, y = _offsets_mm(pixels, mm, aim)
    return np.where((np.abs(x) < 20) & (np.abs(y) < 12), np.median(_tissue(pixels)), pixels)


def corner_blank(pixels, mm, aim):
    x, y = _offsets_mm(pixels, mm, aim)
    return pixels * (0.5 * x + y < -8)


def upper_part_white(pixels, mm, aim):
    return np.where(_offsets_mm(pixels, mm, aim)[1] < 8, pixels.max(), pixels)


def front_blank(pixels, mm, aim):
    x, _ = _offsets_mm(pixels, mm, aim)
    left, right = np.array_split(pixels[::8, ::8], 2, axis=1)
    return pixels * (x * np.sign(left.mean() - right.mean()) < 0)


def lower_half_cropped(pixels, mm, aim):
    return pixels[: len(pixels) // 2]


def front_quarter_blank(pixels, mm, aim):
    return pixels * (_depths(pixels) < 0.75)


def lower_half_grey(pixels, mm, aim):
    pixels[len(pixels) // 2 :] = pixels.max() / 2
    return pixels


def parted_along_the_wall(pixels, mm, aim):
    return pixels * (np.abs(_depths(pixels) - 0.5) > 0.06)


def narrow_white_band(pixels, mm, aim):
    return np.where(np.abs(_offsets_mm(pixels, mm, aim)[1]) < 3, pixels.max(), pixels)


def side_by_side(pixels, mm, aim):
    return np.hstack([pixels, pixels])


def back_blank(pixels, mm, aim):
    """Its pixels alone are those of a smaller breast in a padded picture."""
    return pixels * (_depths(pixels) > 0.4)


def bytes_swapped(pixels, mm, aim):
    return (pixels * (4095 / pixels.max())).astype(np.uint16).byteswap() * (pixels.max() / 65535)


def harshly_compressed(pixels, mm, aim):
    eight_bits = cv2.convertScaleAbs(pixels, alpha=255 / pixels.max())
    _, stream = cv2.imencode(".jpg", eight_bits, (cv2.IMWRITE_JPEG_QUALITY, 3))
    return cv2.imdecode(stream, cv2.IMREAD_GRAYSCALE) * (pixels.max() / 255)


def every_other_row_lost(pixels, mm, aim):
    pixels[::2] = 0
    return pixels


def blank_stripes(pixels, mm, aim):
    return pixels * (_offsets_mm(pixels, mm, aim)[1] % 8 < 4)


def tiles_lost(pixels, mm, aim):
    x, y = _offsets_mm(pixels, mm, aim)
    return pixels * ((x // 20 + y // 20) % 2)


def rows_a_pixel_too_long(pixels, mm, aim):
    return np.resize(pixels, (len(pixels) - 2, pixels.shape[1] + 1))


def wrapped_around(pixels, mm, aim):
    return np.roll(pixels, -round(aim[1]), axis=0)


def lower_half_noise(pixels, mm, aim):
    half = len(pixels) // 2
    pixels[half:] = pixels.max() / 2 + _noise(pixels, 0.2)[half:]
    return pixels


def faded_patch(pixels, mm, aim):
    return np.where(_near(pixels, mm, aim, 20), 0.05 * pixels + 0.8 * pixels.max(), pixels)


def halftone(pixels, mm, aim):
    return (pixels > pixels.max() * np.random.default_rng(0).random(pixels.shape, np.float32)) * pixels.max()


MAIN_KINDS = (
    lower_half_blank,
    rows_and_columns_swapped,
    saturated,
    two_grey_levels,
    drowned_in_noise,
    blurred_by_1_mm,
    saturated_disc,
)
FURTHER_KINDS = (
    blurred_to_a_width_of_1_mm,
    moved_by_2_mm,
    blurred_and_noisy,
    blurred_patch,
    noisy_patch,
    enlarged_thumbnail,
    blocks_of_1_mm,
    median_filtered,
    eight_grey_levels,
    underexposed,
    salt_and_pepper,
    grid_lines,
    values_wrapped,
    rows_shuffled,
    row_repeated,
    black_band,
    black_disc,
    grey_box,
    corner_blank,
    upper_part_white,
    front_blank,
    lower_half_cropped,
    every_other_row_lost,
    front_quarter_blank,
    lower_half_grey,
    parted_along_the_wall,
    narrow_white_band,
    side_by_side,
)
# No limit was set with these.
UNSEEN_KINDS = (
    bytes_swapped,
    harshly_compressed,
    blank_stripes,
    tiles_lost,
    rows_a_pixel_too_long,
    wrapped_around,
    lower_half_noise,
    faded_patch,
    halftone,
)
