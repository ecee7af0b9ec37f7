import numpy as np
import pytest

from node.batch.evaluate.labels import read_labels
from pipeline.cnn_wavelet.anatomy import segment
from pipeline.grid import ORIENTATIONS
from pipeline.outlines import fill_outline
from pipeline.records import Mammogram, NotAnalyzableError
from pipeline.scoring import overlap

Y, X = np.mgrid[:440, :360]
BREAST = (np.hypot(X / 230, (Y - 260) / 150) < 1) | ((X < 150) & (Y < 260))
MUSCLE = X < 110 - 0.3 * Y - 0.0006 * Y**2


def film(border_px=0):
    """With a label, tape from it to the breast, and optionally an unexposed strip along the top."""
    pixels = 10 + 90 * BREAST + 50 * MUSCLE + np.random.default_rng(0).normal(0, 2, X.shape)
    pixels[40:100, 260:330] = pixels[66:72, 150:260] = 250
    pixels[:border_px] = 0
    return pixels.clip(0, 255).astype(np.uint8)


def dice(outline, truth):
    found = fill_outline(outline, truth.shape)
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


@pytest.mark.parametrize("turn", ORIENTATIONS)
def test_breast_and_muscle_are_found_in_any_orientation_without_label_or_tape(turn):
    found = segment(Mammogram(pixels=turn.apply(film()), spacing_mm=(0.5, 0.5)), oblique=True)
    assert dice(found.breast, turn.apply(BREAST)) > 0.99
    assert dice(found.pectoral, turn.apply(MUSCLE)) > 0.96


def test_the_frame_cuts_no_tissue_off_the_chest_wall():
    found = segment(
        Mammogram(pixels=film().repeat(4, 0).repeat(4, 1), spacing_mm=(0.125, 0.125)), oblique=False
    )
    assert np.min(found.breast, axis=0).tolist() == [0, 0]
    assert found.pectoral is None


def test_an_unexposed_border_does_not_hide_the_muscle():
    found = segment(Mammogram(pixels=film(border_px=16), spacing_mm=(0.5, 0.5)), oblique=True)
    assert dice(found.pectoral, MUSCLE & (Y >= 16)) > 0.95


@pytest.mark.parametrize("shape", [(1, 1), (3, 400), (200, 200)])
def test_an_empty_image_is_refused(shape):
    with pytest.raises(NotAnalyzableError):
        segment(Mammogram(pixels=np.zeros(shape, np.uint8), spacing_mm=(0.2, 0.2)), oblique=True)


@pytest.mark.slow
def test_the_muscle_is_within_the_papers_errors_on_real_images(data):
    errors = []
    for image in (image for image in read_labels(data / "labels.jsonl", "train") if image.pectoral):
        mammogram = image.load()
        found = overlap(segment(mammogram, oblique=True).pectoral, image.pectoral, mammogram.pixels.shape)
        errors.append((found.false_positive, found.false_negative))
    assert (np.mean(errors, axis=0) < (0.07, 0.11)).all()
