"""Draws findings on their mammogram. Lines run around the specks, and never over them."""

import textwrap
from collections.abc import Sequence

import cv2
import numpy as np

from node import RESEARCH_USE
from node.analysis.results.wording import SCOPE, describe_cluster, notes_on, verdict
from pipeline.outlines import fill_outline
from pipeline.records import Findings, Mammogram, Outline

BREAST_COLOUR, MUSCLE_COLOUR, MARK_COLOUR = (70, 130, 200), (60, 200, 120), (255, 200, 0)
UNSEARCHED_COLOUR = (235, 70, 70)
_TEXT_COLOUR = (235, 235, 235)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_FRACTION_BITS = 4
_MAX_LISTED = 12
_LINE_LENGTH = 72


def draw_overlay(
    mammogram: Mammogram, findings: Findings, notes: Sequence[str] = (), name: str = ""
) -> np.ndarray:
    """RGB, 8 bits, on the mammogram's own grid. Without a `name`, the caption gives the side and the view."""
    picture = cv2.cvtColor(_windowed(mammogram.pixels, findings.breast), cv2.COLOR_GRAY2RGB)
    unit = max(picture.shape) / 1000
    thickness = max(1, min(round(1.3 * unit), round(0.5 / max(mammogram.spacing_mm))))
    _draw_outline(picture, findings.breast, BREAST_COLOUR, thickness)
    if findings.pectoral:
        _draw_outline(picture, findings.pectoral, MUSCLE_COLOUR, thickness)
    for region in findings.unsearched.regions if findings.unsearched else ():
        _draw_outline(picture, region, UNSEARCHED_COLOUR, thickness)
    for number, cluster in enumerate(findings.marks, 1):
        _draw_outline(picture, cluster.outline, MARK_COLOUR, thickness)
        x, y = min(cluster.outline, key=lambda point: point[1])
        _write(picture, str(number), (x - 5 * unit, y - 7 * unit), MARK_COLOUR, unit)
    name = name or " ".join(filter(None, (mammogram.side, mammogram.view))) or "Image"
    _write_caption(picture, _caption(name, findings, notes), findings.breast, unit)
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


def _caption(name: str, findings: Findings, notes: Sequence[str]) -> list[str]:
    sentences = [
        f"{name}: {verdict(findings)}",
        *(
            describe_cluster(number, cluster)
            for number, cluster in enumerate(findings.marks[:_MAX_LISTED], 1)
        ),
        *notes_on(findings, notes),
        SCOPE,
        RESEARCH_USE,
    ]
    return [line for sentence in sentences for line in textwrap.wrap(sentence, _LINE_LENGTH)]


def _write_caption(picture: np.ndarray, lines: list[str], breast: Outline, unit: float) -> None:
    """In the lower corner that is farther from the breast; modalities put their own label in the upper one."""
    rows, columns = picture.shape[:2]
    size = min(0.8 * unit, columns / 800)
    on_right = np.mean(breast, axis=0)[0] < columns / 2
    for place, line in enumerate(reversed(lines)):
        (width, _), _ = cv2.getTextSize(line, _FONT, 0.55 * size, max(1, round(size)))
        x = columns - width - 12 * size if on_right else 12 * size
        _write(picture, line, (x, rows - (14 + 21 * place) * size), _TEXT_COLOUR, size)


def _write(
    picture: np.ndarray, words: str, at: tuple[float, float], colour: tuple[int, ...], size: float
) -> None:
    origin = (round(at[0]), round(at[1]))
    edge = max(1, round(size)) + 2  # in black, for words that fall on white
    cv2.putText(picture, words, origin, _FONT, 0.55 * size, (0, 0, 0), edge, cv2.LINE_AA)
    cv2.putText(picture, words, origin, _FONT, 0.55 * size, colour, max(1, round(size)), cv2.LINE_AA)
