"""Pictures of a method's mistakes: labels in green, what the method found in orange."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

import cv2
import numpy as np

from node.batch.evaluate.labels import LabelledImage
from pipeline.records import Findings, Mammogram, Outline
from pipeline.scoring import hit_score, hits, overlap

TILE_PX, COLUMNS, MOST_TILES = 256, 6, 120
_CAPTION_PX = 34
_LEAST_FIELD_MM = 24
_MOST_MARKS_AN_IMAGE = 3
_POOR_DICE = 0.95
_GREEN, _ORANGE = (80, 220, 80), (0, 165, 255)  # blue first


class Mistake(StrEnum):
    MISS = "misses"
    FALSE_MARK = "false-marks"
    BENIGN_MARK = "benign-marks"
    POOR_OUTLINE = "poor-outlines"


@dataclass(frozen=True)
class Tile:
    mistake: Mistake
    gravity: float  # the gravest comes first
    png: bytes


def tiles_of(image: LabelledImage, mammogram: Mammogram, findings: Findings) -> Iterator[Tile]:
    def draw(caption: str, focus: Outline, labels: Sequence[Outline], found: Sequence[Outline]) -> bytes:
        return _draw(mammogram, focus, {_GREEN: labels, _ORANGE: found}, (image.file[-34:], caption))

    spacing_mm = mammogram.spacing_mm
    for label in image.clusters:
        if not any(hits(mark, label, spacing_mm) for mark in findings.marks):
            score = hit_score(findings.clusters, label, spacing_mm)
            near = [cluster.outline for cluster in findings.clusters if hits(cluster, label, spacing_mm)]
            caption = f"found with score {score:.3f}" if near else "not found"
            yield Tile(Mistake.MISS, -score, draw(caption, label, [label], near))
    if image.is_clear or image.is_benign:
        mistake = Mistake.FALSE_MARK if image.is_clear else Mistake.BENIGN_MARK
        for mark in findings.marks[:_MOST_MARKS_AN_IMAGE]:
            caption = f"score {mark.score:.3f} at x {mark.center[0]:.0f}, y {mark.center[1]:.0f}"
            yield Tile(mistake, mark.score, draw(caption, mark.outline, [], [mark.outline]))
    for name, truth, ours in (
        ("breast", image.breast, findings.breast),
        ("pectoral", image.pectoral, findings.pectoral),
    ):
        if truth and (dice := overlap(ours, truth, mammogram.pixels.shape).dice) < _POOR_DICE:
            picture = draw(
                f"{name} Dice {dice:.3f}", truth + findings.breast, [truth], [ours] if ours else []
            )
            yield Tile(Mistake.POOR_OUTLINE, -dice, picture)


def _draw(
    mammogram: Mammogram,
    focus: Outline,
    outlines: dict[tuple[int, int, int], Sequence[Outline]],
    caption: Sequence[str],
) -> bytes:
    """A square field around the focus, in a window of its own."""
    spacing_mm = np.array(mammogram.spacing_mm[::-1])
    low, high = np.min(focus, axis=0), np.max(focus, axis=0)
    field_mm = max(_LEAST_FIELD_MM, 1.2 * ((high - low) * spacing_mm).max())
    scale = TILE_PX / field_mm * spacing_mm
    shift = (TILE_PX - 1) / 2 - (low + high) / 2 * scale
    pixels = mammogram.pixels.astype(np.float32)
    smooth = cv2.blur(pixels, np.maximum(1, 1 / scale).astype(int) | 1)
    field = cv2.warpAffine(smooth, np.c_[np.diag(scale), shift], (TILE_PX, TILE_PX), borderValue=np.nan)
    darkest, brightest = np.nanpercentile(field, (0.5, 99.95))
    grey = np.nan_to_num(255 * (field - darkest) / (brightest - darkest + 1e-9)).clip(0, 255)
    tile = cv2.cvtColor(grey.astype(np.uint8), cv2.COLOR_GRAY2BGR)
    for colour, group in outlines.items():
        for outline in group:
            cv2.polylines(
                tile, [np.rint(outline * scale + shift).astype(np.int32)], True, colour, 1, cv2.LINE_AA
            )
    tile = np.pad(tile, ((0, _CAPTION_PX), (0, 4), (0, 0)))
    for line, text in enumerate(caption, 1):
        cv2.putText(
            tile, text, (2, TILE_PX + 14 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255,) * 3, 1, cv2.LINE_AA
        )
    return cv2.imencode(".png", tile)[1].tobytes()


def write_gallery(tiles: Iterable[Tile], folder: Path) -> None:
    """One sheet for each kind of mistake that was made."""
    ranked = sorted(tiles, key=lambda tile: -tile.gravity)
    for mistake in Mistake:
        path = folder / f"{mistake}.png"
        chosen = [tile for tile in ranked if tile.mistake is mistake][:MOST_TILES]
        if not chosen:
            path.unlink(missing_ok=True)  # an earlier run's sheet would pass for this one's
            continue
        pictures = [
            np.asarray(cv2.imdecode(np.frombuffer(tile.png, np.uint8), cv2.IMREAD_COLOR)) for tile in chosen
        ]
        columns = min(COLUMNS, len(pictures))
        pictures += [np.zeros_like(pictures[0])] * (-len(pictures) % columns)
        sheet = np.vstack([np.hstack(pictures[at : at + columns]) for at in range(0, len(pictures), columns)])
        path.write_bytes(cv2.imencode(".png", sheet)[1].tobytes())
