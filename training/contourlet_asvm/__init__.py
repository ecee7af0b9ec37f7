"""Trains the adaptive SVM of `contourlet-asvm`."""

from dataclasses import asdict, replace
from functools import partial

from models.loader import Model
from node.batch.evaluate.labels import Labels
from pipeline.contourlet_asvm import analyze
from pipeline.names import MethodName
from training.contourlet_asvm.classifiers import fit_adaptive, tuned_settings
from training.contourlet_asvm.samples import collect_samples
from training.contourlet_asvm.svm import export_svm
from training.held_out import save_calibrated, set_aside
from training.run import TrainingRun


def train(labels: Labels, run: TrainingRun) -> None:
    fitted, held_out = set_aside(labels.images, run)
    samples = run.stage("samples", partial(collect_samples, replace(labels, images=fitted), run))
    settings = run.stage("settings", partial(tuned_settings, samples, run))
    svm = run.stage("svm", partial(fit_adaptive, samples, settings, run))
    model = Model(weights=export_svm(svm, samples.mean, samples.deviation), parameters=asdict(settings))
    save_calibrated(MethodName.CONTOURLET_ASVM, model, analyze, held_out, run)
