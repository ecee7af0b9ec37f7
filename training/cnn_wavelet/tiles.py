"""The tiles that the CNN learns from: simulated, labelled and grafted clusters, and tissue without one."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import cv2
import numpy as np

from node.batch.evaluate.labels import CropKind, LabelledImage
from pipeline.cnn_wavelet.anatomy import segment
from pipeline.cnn_wavelet.tiles import STRIDE_PX, TILE_PX, cut_tiles, tile_centers
from pipeline.field import Field, make_field
from pipeline.grid import ORIENTATIONS
from training.crops import Crop
from training.grafting import Graft, grafts
from training.sowing import litter, rescan, sow

JITTER_PX = STRIDE_PX // 2
SIDE_PX = TILE_PX + 2 * JITTER_PX
STEPS_PER_UNIT = 31  # tiles lie within -4 to 4, and are kept as int8
FULL_CLUSTER = 4  # specks; a tile with fewer gets a target between 0 and 1


class Kind(IntEnum):
    SOWN = 0
    LABELLED = 1
    CLEAR = 2
    RESCANNED = 3
    BENIGN = 4
    LESION_CROP = 5
    BENIGN_CROP = 6
    CONTROL_CROP = 7


TISSUE_TILES = {Kind.CLEAR: 240, Kind.BENIGN: 100}  # from one image
SCANS = {Kind.CLEAR: 3, Kind.BENIGN: 1}
GRAFTS: dict[CropKind, int] = {"lesion": 8, "benign": 2, "control": 4}  # into one scan
CROP_KINDS = {"lesion": Kind.LESION_CROP, "benign": Kind.BENIGN_CROP, "control": Kind.CONTROL_CROP}
REAL_LESIONS = (Kind.LABELLED, Kind.LESION_CROP)
SHARES = {
    Kind.SOWN: 0.22,
    Kind.LABELLED: 0.03,
    Kind.CLEAR: 0.24,
    Kind.RESCANNED: 0.12,
    Kind.BENIGN: 0.09,
    Kind.LESION_CROP: 0.18,
    Kind.BENIGN_CROP: 0.04,
    Kind.CONTROL_CROP: 0.08,
}
# How often a tile is drawn is its last error plus this. A benign breast may hold a true cluster, so its
# errors count for less.
LEAST_PRIORITY = {
    Kind.SOWN: 1.0,
    Kind.LABELLED: 1.0,
    Kind.CLEAR: 0.03,
    Kind.RESCANNED: 0.05,
    Kind.BENIGN: 0.1,
    Kind.LESION_CROP: 1.0,
    Kind.BENIGN_CROP: 0.3,
    Kind.CONTROL_CROP: 0.1,
}


@dataclass(frozen=True)
class Tile:
    kind: Kind
    pixels: np.ndarray  # SIDE_PX square
    specks: np.ndarray | None = None  # of a sown cluster, from the middle


def collect_tiles(image: LabelledImage, crops: Sequence[Crop], rng: np.random.Generator) -> list[Tile]:
    mammogram = image.load()
    anatomy = segment(mammogram, oblique=False)
    field = make_field(mammogram, anatomy)
    if image.clusters:
        centers = np.concatenate([_inside(field.from_stored(np.array(label))) for label in image.clusters])
        return [Tile(Kind.LABELLED, pixels) for pixels in _cut(field, centers)]
    kind = Kind.CLEAR if image.is_clear else Kind.BENIGN
    tiles = [Tile(kind, pixels) for pixels in _brightest(field, TISSUE_TILES[kind], rng)]
    for _ in range(SCANS[kind]):
        scanned, scanned_anatomy = rescan(mammogram, anatomy, rng)
        if image.is_clear:
            field = make_field(litter(scanned, scanned_anatomy, rng, most=5), scanned_anatomy)
            tiles += [Tile(Kind.RESCANNED, pixels) for pixels in _brightest(field, 50, rng)]
            tiles += map(_tile_of, grafts(scanned, scanned_anatomy, crops, GRAFTS, rng))
        sown, clusters = sow(scanned, scanned_anatomy, rng, most=25, sparse_share=0.15)
        field = make_field(sown, scanned_anatomy)
        for specks in map(field.from_stored, clusters):
            center = np.median(specks, axis=0).round()
            tiles.append(Tile(Kind.SOWN, _cut(field, center)[0], specks - center))
    return tiles


def _tile_of(graft: Graft) -> Tile:
    """Where the crop's bright detail lies densest, as the middle of a large one may hold no speck."""
    bright = (graft.field.band - 2.5).clip(0, 2) * graft.inside
    density = cv2.blur(cv2.blur(bright, (JITTER_PX,) * 2), (JITTER_PX,) * 2)
    center = cv2.minMaxLoc(density, graft.inside.view(np.uint8))[3]
    return Tile(CROP_KINDS[graft.kind], _cut(graft.field, np.array(center))[0])


def _brightest(field: Field, count: int, rng: np.random.Generator) -> np.ndarray:
    """The tiles with the brightest detail have most to teach; chance lets a few of the rest in."""
    centers = tile_centers(field.breast)
    top = np.sort(cut_tiles(field, centers, STRIDE_PX).reshape(len(centers), -1))[:, -30:].mean(axis=1)
    return _cut(field, centers[np.argsort(-top * rng.uniform(0.6, 1, len(centers)))[:count]])


def _cut(field: Field, centers: np.ndarray) -> np.ndarray:
    return np.rint(cut_tiles(field, centers, SIDE_PX)[:, 0] * STEPS_PER_UNIT).astype(np.int8)


def _inside(polygon: np.ndarray) -> np.ndarray:
    """The polygon's middle, and a few more points if it is larger than a tile."""
    middle = polygon.mean(axis=0)
    around = middle + STRIDE_PX * np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])
    depths = [cv2.pointPolygonTest(polygon.astype(np.float32), point, True) for point in around.tolist()]
    return np.vstack([middle, around[np.array(depths) > JITTER_PX]])


class TileSet:
    """Draws batches, and draws a tile more often while the net gets it wrong."""

    def __init__(self, tiles: Sequence[Tile]) -> None:
        self.tiles = tiles
        self.kinds = np.array([tile.kind for tile in tiles])
        self.errors = np.full(len(tiles), 0.3)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Which tiles were drawn, their pixels after a random shift, turn and gain, and their targets."""
        priority = self.errors + np.array([LEAST_PRIORITY[kind] for kind in Kind])[self.kinds]
        shares = np.array([SHARES[kind] for kind in Kind])[self.kinds]
        chance = priority / np.bincount(self.kinds, priority)[self.kinds] * shares
        rows = rng.choice(len(chance), count, p=chance / chance.sum())
        crops, targets = zip(*(_crop(self.tiles[row], rng) for row in rows), strict=True)
        pixels = np.stack(crops) * (rng.lognormal(0, 0.08, (count, 1, 1)) / STEPS_PER_UNIT).astype(np.float32)
        for place in np.flatnonzero(np.isin(self.kinds[rows], [Kind.LABELLED, *CROP_KINDS.values()])):
            # They are few enough to learn by heart, so other tissue is blended in, at the same noise.
            tissue, _ = _crop(self.tiles[rng.choice(np.flatnonzero(self.kinds == Kind.CLEAR))], rng)
            share = rng.uniform(0, 0.4)
            pixels[place] = (1 - share) ** 0.5 * pixels[place] + share**0.5 / STEPS_PER_UNIT * tissue
        return rows, pixels[:, None], np.array(targets, np.float32)

    def note_errors(self, rows: np.ndarray, errors: np.ndarray) -> None:
        self.errors[rows] = 0.3 * self.errors[rows] + 0.7 * errors

    def state_dict(self) -> np.ndarray:
        return self.errors

    def load_state_dict(self, errors: np.ndarray) -> None:
        self.errors = errors


def _crop(tile: Tile, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    left, top = rng.integers(2 * JITTER_PX + 1, size=2)
    crop = ORIENTATIONS[rng.integers(8)].apply(tile.pixels[top : top + TILE_PX, left : left + TILE_PX])
    if tile.specks is None:
        return crop, float(tile.kind in REAL_LESIONS)
    inside = (np.abs(tile.specks + JITTER_PX - (left, top)) < TILE_PX // 2).all(axis=1).sum()
    return crop, min(inside / FULL_CLUSTER, 1) ** 2
