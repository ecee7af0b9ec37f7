"""All of its training that needs no PyTorch."""

import numpy as np
import pytest

from models.loader import load_model
from node.batch.evaluate.labels import LabelledImage
from pipeline.cnn_wavelet.tiles import TILE_PX
from tests.support.labelled import clear_images
from training.cnn_wavelet.tiles import Kind, TileSet, collect_tiles
from training.held_out import set_aside
from training.run import MissingLabelsError, TrainingRun


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    (image,) = clear_images(tmp_path_factory.mktemp("images"), patients=1)
    return collect_tiles(image, np.random.default_rng(0))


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


def labels(*kinds):
    return [
        LabelledImage(
            file=f"{row}.dcm", path=f"{row}.dcm", patient=str(row // 2), calcifications=kind, birads="2"
        )
        for row, kind in enumerate(kinds)
    ]


@pytest.mark.parametrize("seed", range(5))
def test_no_patient_is_on_both_sides_and_both_have_clear_images(tmp_path, seed):
    images = labels("none", "present", "none", *["present"] * 9)
    parts = set_aside(images, TrainingRun(output=tmp_path, checkpoints=tmp_path, seed=seed))
    assert not set.intersection(*({image.patient for image in part} for part in parts))
    assert all(any(image.is_clear for image in part) for part in parts)


def test_too_few_clear_patients_are_refused(tmp_path):
    with pytest.raises(MissingLabelsError, match="two patients"):
        set_aside(labels("none", "none", "present"), TrainingRun(output=tmp_path, checkpoints=tmp_path))
