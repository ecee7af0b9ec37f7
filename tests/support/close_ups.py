"""Spot and magnified views, made of whole ones: a part of the breast, a paddle and collimation."""

from dataclasses import dataclass

import cv2
import numpy as np

from pipeline.records import Mammogram

WHITE = 4095
SURROUNDS = {"black": 0, "grey": 0.3 * WHITE, "white": WHITE}  # how a unit shows what the collimator shades


@dataclass(frozen=True, kw_only=True)
class CloseUp:
    mammogram: Mammogram  # 12 bits, with its spacing in the breast
    corner: np.ndarray  # of its field, in the whole view
    margin_px: int
    factor: float

    def place(self, points):
        """Where points of the whole view are in this one."""
        return (np.subtract(points, self.corner) + 0.5) * self.factor - 0.5 + self.margin_px


def close_up(whole, center, *, field_mm=80, factor=1.0, paddle=None, surround=None, seed=0):
    """Around `center`, or as near as the whole view allows.

    `paddle` is "round" or "square". With a `surround`, the field is collimated inside a larger detector.
    """
    mm, (rows, columns) = whole.spacing_mm[0], whole.pixels.shape
    size = np.minimum(round(field_mm / mm), (columns, rows))
    left, top = corner = np.clip(np.round(center).astype(int) - size // 2, 0, (columns, rows) - size)
    part = whole.pixels[top : top + size[1], left : left + size[0]] * np.float32(
        0.8 * WHITE / whole.pixels.max()
    )
    part = cv2.resize(part, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC)
    mm /= factor
    if paddle:
        part = _under_paddle(part, paddle, mm)
    margin = round(20 / mm) if surround else 0
    if surround:
        lit = cv2.GaussianBlur(np.pad(np.ones_like(part), margin), (0, 0), 0.4 / mm)
        part = lit * np.pad(part, margin, mode="reflect") + (1 - lit) * np.float32(SURROUNDS[surround])
    if surround == "grey":  # scatter alone, with its noise
        part += (1 - lit) * np.random.default_rng(seed).normal(0, 25, part.shape)
    mammogram = Mammogram(
        pixels=part.clip(0, WHITE).round().astype(np.uint16),
        spacing_mm=(mm, mm),
        view=whole.view,
        side=whole.side,
        partial=True,
    )
    return CloseUp(mammogram=mammogram, corner=corner, margin_px=margin, factor=factor)


def _under_paddle(part, shape, mm):
    """Its wall is a bright line, its arm is metal, and the tissue beside it is thicker."""
    y, x = (np.abs(np.arange(size, dtype=np.float32) - size / 2) * mm for size in part.shape)
    distance = np.hypot(y[:, None], x) if shape == "round" else np.maximum(y[:, None], x)
    beyond = distance - 0.42 * min(part.shape) * mm
    thicker = 0.1 * WHITE * np.clip(beyond / 6, 0, 1) * (part > 0)
    wall = 0.15 * WHITE * np.exp(-((beyond / 0.8) ** 2))
    arm = (beyond > 1) & (x < 6) & (np.arange(len(part)) < len(part) / 2)[:, None]
    return np.where(arm, np.float32(WHITE), part + thicker + wall)
