import numpy as np
import pytest

from models.loader import Model, load_model, save_model
from node.batch.evaluate.labels import Labels
from node.cli.demo.phantom import SMALL_SPACING_MM, generate_view
from pipeline.methods import load_method
from pipeline.names import MethodName
from pipeline.records import Mammogram
from pipeline.scoring import auc
from tests.support.labelled import clear_images
from training import contourlet_asvm
from training.contourlet_asvm import svm
from training.contourlet_asvm.classifiers import fit_rivals
from training.contourlet_asvm.samples import Samples
from training.run import TrainingRun

SETTINGS = svm.Settings(box_constraint=10, kernel_scale=1)


def chessboard(count, seed):
    """Two classes that only a narrow kernel tells apart."""
    points = np.random.default_rng(seed).uniform(0, 6, (count, 2)).astype(np.float32)
    return points, points.astype(int).sum(axis=1) % 2 == 0


def held_out_auc(decide):
    points, is_speck = chessboard(2000, seed=9)
    scores = decide(points)
    return auc(scores[is_speck], scores[~is_speck])


def test_optimisation_beats_the_plain_settings():
    points, is_speck = chessboard(600, seed=0)
    tuned, plain = svm.optimise(points, is_speck, trials=25, seed=0), svm.plain_settings(points)
    areas = [held_out_auc(svm.fit_once(points, is_speck, each).decision_function) for each in (tuned, plain)]
    assert areas[0] > 0.9 > 0.7 > areas[1]


def test_incremental_training_learns_from_more_samples_than_a_round_holds(monkeypatch):
    monkeypatch.setattr(svm, "ROUND_SAMPLES", 400)
    points, is_speck = chessboard(4000, seed=0)
    incremental = svm.fit_incrementally(points, is_speck, SETTINGS, np.random.default_rng(0))
    once = svm.fit_once(points[:400], is_speck[:400], SETTINGS)
    assert len(incremental.vectors) <= 400
    assert held_out_auc(incremental.decision_function) > held_out_auc(once.decision_function) + 0.02


def test_likeness_falls_as_distributions_part():
    old, new = chessboard(300, seed=0)[0], chessboard(300, seed=1)[0]
    alike = [svm.likeness(old, new + shift, SETTINGS) for shift in (0, 2, 20)]
    assert alike[0] > 0.9 > alike[1] > 0.01 > alike[2]


def test_the_onnx_model_decides_as_the_svm_does():
    points, is_speck = chessboard(300, seed=0)
    fitted = svm.fit_once(points, is_speck, svm.Settings(box_constraint=3, kernel_scale=0.7))
    mean, deviation = np.float32([5, -2]), np.float32([2, 0.5])
    model = Model(weights=svm.export_svm(fitted, mean, deviation), parameters={})
    np.testing.assert_allclose(
        model.run(points * deviation + mean)[0], fitted.decision_function(points), atol=0.01
    )
    assert model.run(points[:0])[0].shape == (0,)


def test_every_rival_scores_specks_higher(tmp_path):
    points = chessboard(600, seed=0)[0]
    samples = Samples(features=points, is_speck=points[:, 0] > 4, mean=np.zeros(2), deviation=np.ones(2))
    rivals = fit_rivals(samples, SETTINGS, TrainingRun(output=tmp_path, checkpoints=tmp_path))
    assert {"plain SVM", "random forest", "AdaBoost"} <= rivals.keys()
    for decide in rivals.values():
        assert np.diff(decide(np.float32([[1, 3], [5, 3]]))) > 0


@pytest.mark.slow
def test_training_makes_the_same_working_model_twice(tmp_path):
    images = clear_images(tmp_path, patients=3)
    for name in "ab":
        run = TrainingRun(output=tmp_path / name, checkpoints=tmp_path / name / "checkpoints", effort=0.01)
        contourlet_asvm.train(Labels.of(images), run)
    assert len({load_model("contourlet-asvm", tmp_path / name).digest for name in "ab"}) == 1
    save_model("anatomy", load_model("anatomy"), tmp_path / "a")
    method = load_method(MethodName.CONTOURLET_ASVM, models_dir=tmp_path / "a")
    findings = method(Mammogram(pixels=generate_view().pixel_array, spacing_mm=(SMALL_SPACING_MM,) * 2))
    assert len(findings.marks[0].calcifications) >= 8
