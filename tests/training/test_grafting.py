import numpy as np
import pytest

from pipeline.cnn_wavelet.anatomy import segment
from tests.support.labelled import clear_images
from tests.support.tissue import tissue
from training.cnn_wavelet.tiles import STEPS_PER_UNIT, Kind, TileSet, collect_tiles
from training.crops import Crop
from training.grafting import grafts

CORNER_SPECKS = [(25, 25), (40, 28), (30, 42), (45, 44)]
CROPS = [
    Crop(kind=kind, patient=kind, pixels=tissue(180, specks), spacing_mm=(0.12, 0.12))
    for kind, specks in (("lesion", CORNER_SPECKS), ("control", []))
]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    return clear_images(tmp_path_factory.mktemp("images"), patients=1)[0]


def test_a_lesion_brings_its_specks_a_control_brings_none_and_the_host_stays_as_it_was(image):
    host = image.load()
    counts = {"lesion": 3, "benign": 3, "control": 3}
    made = list(grafts(host, segment(host, oblique=False), CROPS, counts, np.random.default_rng(0)))
    assert [graft.kind for graft in made] == ["lesion"] * 3 + ["control"] * 3
    peaks = [graft.field.band[graft.inside].max() for graft in made]
    assert min(peaks[:3]) > 1.3 * max(peaks[3:])
    np.testing.assert_array_equal(host.pixels, image.load().pixels)


def test_a_tile_lies_on_the_specks_of_a_large_crop_and_only_a_lesion_is_a_target(image):
    tiles = [
        tile
        for tile in collect_tiles(image, CROPS, np.random.default_rng(0))
        if tile.kind in (Kind.CLEAR, Kind.LESION_CROP, Kind.CONTROL_CROP)
    ]
    middles = {
        kind: np.median([tile.pixels[58:99, 58:99].max() for tile in tiles if tile.kind == kind])
        for kind in (Kind.LESION_CROP, Kind.CONTROL_CROP)
    }
    assert middles[Kind.LESION_CROP] > middles[Kind.CONTROL_CROP] + STEPS_PER_UNIT / 3
    drawn = TileSet(tiles)
    rows, _, targets = drawn.draw(100, np.random.default_rng(0))
    np.testing.assert_array_equal(targets, drawn.kinds[rows] == Kind.LESION_CROP)
