"""Draws findings on their mammogram. Lines run around the specks, and never over them."""

import cv2
import numpy as np

from node import RESEARCH_USE
from node.analysis.results.wording import SCOPE, cluster_count, describe_cluster
from pipeline.outlines import fill_outline
from pipeline.records import Findings, Mammogram, Outline

BREAST_COLOUR, MUSCLE_COLOUR, MARK_COLOUR = (70, 130, 200), (60, 200, 120), (255, 200, 0)
_TEXT_COLOUR = (235, 235, 235)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_FRACTION_BITS = 4
_MAX_LISTED = 12


def draw_overlay(mammogram: Mammogram, findings: Findings) -> np.ndarray:
    """RGB, 8 bits, on the mammogram's own grid."""
    picture = cv2.cvtColor(_windowed(mammogram.pixels, findings.breast), cv2.COLOR_GRAY2RGB)
    unit = max(picture.shape) / 1000
    thickness = max(1, min(round(1.3 * unit), round(0.5 / max(mammogram.spacing_mm))))
    _draw_outline(picture, findings.breast, BREAST_COLOUR, thickness)
    if findings.pectoral:
        _draw_outline(picture, findings.pectoral, MUSCLE_COLOUR, thickness)
    for number, cluster in enumerate(findings.marks, 1):
        _draw_outline(picture, cluster.outline, MARK_COLOUR, thickness)
        x, y = min(cluster.outline, key=lambda point: point[1])
        _write(picture, str(number), (x - 5 * unit, y - 7 * unit), MARK_COLOUR, unit)
    _write_caption(picture, mammogram, findings, unit)
    return picture


def _windowed(pixels: np.ndarray, breast: Outline) -> np.ndarray:
    """Spreads the breast's own grey values, with room above them for the specks."""
    step = max(1, max(pixels.shape) // 512)
    small = pixels[::step, ::step]
    tissue = small[fill_outline(np.divide(breast, step), small.shape)]
    low, high = np.percentile(tissue if tissue.size else small, (6, 99.8))
    span = max(float(high - low), 1e-3)
    black = max(float(low) - 0.2 * span, float(small.min()))
    gain = 255 / (float(low) + 1.2 * span - black)
    return cv2.addWeighted(pixels, gain, pixels, 0, -gain * black, dtype=cv2.CV_8U)


def _draw_outline(picture: np.ndarray, outline: Outline, colour: tuple[int, ...], thickness: int) -> None:
    vertices = np.rint(np.multiply(outline, 2**_FRACTION_BITS)).astype(np.int32)
    cv2.polylines(picture, [vertices], True, colour, thickness, cv2.LINE_8, _FRACTION_BITS)


def _write_caption(picture: np.ndarray, mammogram: Mammogram, findings: Findings, unit: float) -> None:
    """In the lower corner that is farther from the breast; modalities put their own label in the upper one."""
    name = " ".join(filter(None, (mammogram.side, mammogram.view))) or "Image"
    lines = [
        f"{name}: {cluster_count(len(findings.marks))} marked",
        *(
            describe_cluster(number, cluster)
            for number, cluster in enumerate(findings.marks[:_MAX_LISTED], 1)
        ),
        SCOPE,
        RESEARCH_USE,
    ]
    rows, columns = picture.shape[:2]
    size = min(0.8 * unit, columns / 800)
    on_right = np.mean(findings.breast, axis=0)[0] < columns / 2
    for place, line in enumerate(reversed(lines)):
        (width, _), _ = cv2.getTextSize(line, _FONT, 0.55 * size, max(1, round(size)))
        x = columns - width - 12 * size if on_right else 12 * size
        _write(picture, line, (x, rows - (14 + 21 * place) * size), _TEXT_COLOUR, size)


def _write(
    picture: np.ndarray, words: str, at: tuple[float, float], colour: tuple[int, ...], size: float
) -> None:
    origin = (round(at[0]), round(at[1]))
    cv2.putText(picture, words, origin, _FONT, 0.55 * size, colour, max(1, round(size)), cv2.LINE_AA)
