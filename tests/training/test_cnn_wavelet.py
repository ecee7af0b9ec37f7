"""All of its training that needs no PyTorch."""

import numpy as np
import pytest

from models.loader import load_model
from pipeline.cnn_wavelet.tiles import TILE_PX
from tests.support.labelled import clear_images
from training.cnn_wavelet.tiles import Kind, TileSet, collect_tiles


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    (image,) = clear_images(tmp_path_factory.mktemp("images"), patients=1)
    return collect_tiles(image, [], np.random.default_rng(0))


def test_the_shipped_net_tells_sown_tiles_from_clear_ones(tiles):
    _, pixels, targets = TileSet(tiles).draw(200, np.random.default_rng(0))
    assert pixels.shape == (200, 1, TILE_PX, TILE_PX)
    calcified = load_model("cnn-wavelet").run(pixels)[0][:, 1]
    assert np.median(calcified[targets == 1]) > 0.8
    assert np.median(calcified[targets == 0]) < 0.1


def test_a_tile_that_the_net_gets_wrong_is_drawn_more_often(tiles):
    drawn = TileSet(tiles)
    wrong, *right = np.flatnonzero(drawn.kinds == Kind.CLEAR)
    drawn.note_errors(np.array([wrong, *right]), np.array([1] + [0] * len(right)))
    counts = np.bincount(drawn.draw(5000, np.random.default_rng(0))[0], minlength=len(tiles))
    assert counts[wrong] > 3 * counts[right].mean()
