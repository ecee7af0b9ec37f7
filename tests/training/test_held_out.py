import cv2
import numpy as np
import pytest

from node.batch.evaluate.labels import LabelledImage
from training.held_out import like_a_modality, set_aside
from training.run import MissingLabelsError, TrainingRun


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


@pytest.mark.parametrize("seed", range(5))
def test_a_third_of_each_set_is_set_aside(tmp_path, seed):
    images = [
        image.model_copy(update={"set": "large" if row < 24 else "small"})
        for row, image in enumerate(labels(*["none"] * 30))
    ]
    _, aside = set_aside(images, TrainingRun(output=tmp_path, checkpoints=tmp_path, seed=seed))
    assert [image.set for image in aside] == ["large"] * 8 + ["small"] * 2


def test_coarse_images_set_no_threshold_unless_there_are_no_others(tmp_path):
    path = tmp_path / "a.png"
    cv2.imwrite(str(path), np.random.default_rng(0).integers(256, size=(1000, 800), dtype=np.uint8))
    fine, coarse = (
        LabelledImage(file="a.png", path=path, patient="a", spacing_mm=spacing_mm, calcifications="none")
        for spacing_mm in (0.14, 0.2)
    )
    assert like_a_modality([fine, coarse]) == [fine]
    assert like_a_modality([coarse]) == [coarse]
