"""The figures that only a paper asks for: the CNN's tile accuracy, and the SVM beside its rivals."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from benchmarks.figures import heading, row
from models.loader import load_model
from node.batch.evaluate.cases import Case
from node.batch.evaluate.figures import SPECIFICITY, Figure, figures_of
from node.batch.evaluate.labels import LabelledImage, Labels
from pipeline.anatomy import find_anatomy
from pipeline.clustering import find_clusters
from pipeline.cnn_wavelet.anatomy import segment
from pipeline.cnn_wavelet.tiles import tile_centers, tile_odds
from pipeline.contourlet_asvm import scored_specks
from pipeline.contourlet_asvm.candidates import find_candidates
from pipeline.contourlet_asvm.features import describe
from pipeline.field import make_field
from pipeline.methods import load_method
from pipeline.names import MethodName
from pipeline.scoring import auc, hit_score, threshold_at
from training.contourlet_asvm.classifiers import Decide, fit_rivals
from training.contourlet_asvm.samples import collect_samples, in_labels
from training.contourlet_asvm.svm import Settings
from training.held_out import set_aside
from training.run import TrainingRun


def show(figure: Figure) -> str:
    """The value or the counts, then the 95 % interval."""
    low, high = figure.interval
    if figure.unit != "share":
        digits = 2 if figure.unit == "rate" else 3
        return f"{figure.value:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"
    value = f"{100 * figure.value:.1f} %" if figure.count is None else f"{figure.count} / {figure.of}"
    return f"{value} ({100 * low:.0f} to {100 * high:.0f} %)"


def print_tile_accuracy(images: list[LabelledImage]) -> None:
    net = load_model(MethodName.CNN_WAVELET)
    calcified, clear = [], []
    for image in (image for image in images if image.is_clear or image.clusters):
        mammogram = image.load()
        field = make_field(mammogram, segment(mammogram, oblique=False))
        if image.is_clear:
            clear.append(tile_odds(field, tile_centers(field.breast), net))
        else:
            middles = np.array([np.mean(label, axis=0) for label in image.clusters])
            calcified.append(tile_odds(field, field.from_stored(middles), net))
    positive, negative = np.concatenate(calcified), np.concatenate(clear)
    kept, dropped = (
        positive >= net.parameters["least_tile_odds"],
        negative < net.parameters["least_tile_odds"],
    )
    heading("Cluster tiles kept", "Clear tiles dropped", "Balanced accuracy", "AUC")
    counts = (f"{right.sum():,} / {len(right):,}" for right in (kept, dropped))
    row(*counts, f"{50 * (kept.mean() + dropped.mean()):.1f} %", f"{auc(positive, negative):.3f}")


@dataclass(frozen=True)
class _Result:
    """Of one classifier on one image."""

    case: Case
    regions: np.ndarray  # the decisions on every candidate if it is clear, else on the labelled ones


def print_classifiers(train: Labels, test: list[LabelledImage], run: TrainingRun) -> None:
    stage = f"classifiers-{load_method(MethodName.CONTOURLET_ASVM).model_hash[:12]}"
    results = run.stage(stage, partial(_judge_all, train, test, run))
    at = f"at specificity {SPECIFICITY}"
    heading("Classifier", "Image AUC", f"Images {at}", "Region AUC", f"Regions {at}", "Clusters at 0.28")
    for name, each in results.items():
        figures = figures_of([result.case for result in each], 0)
        negative = np.concatenate([result.regions for result in each if result.case.image.is_clear])
        positive = np.concatenate([result.regions for result in each if not result.case.image.is_clear])
        found = positive >= threshold_at(negative, len(negative), 1 - SPECIFICITY)
        regions = f"{auc(positive, negative):.3f}", f"{found.sum()} / {len(found)}"
        images, clusters = figures["image_sensitivity"], figures["sensitivity_at_0.28"]
        counts = (f"{figure.count} / {figure.of}" for figure in (images, clusters))
        row(name, show(figures["image_auc"]), next(counts), *regions, next(counts))
    print(f"\n{len(negative):,} candidate regions of clear images are the negatives.")


def _judge_all(train: Labels, test: list[LabelledImage], run: TrainingRun) -> dict[str, list[_Result]]:
    classifiers = _classifiers(train, run)
    results: dict[str, list[_Result]] = {name: [] for name in classifiers}
    for image in run.track([i for i in test if i.is_clear or i.clusters or i.specks], "Classifiers"):
        mammogram = image.load()
        field = make_field(mammogram, find_anatomy(mammogram, run.model("anatomy")))
        candidates = find_candidates(field)
        features = describe(field, candidates)
        counted = slice(None) if image.is_clear else in_labels(image, field, candidates)
        for name, decide in classifiers.items():
            decisions = decide(features)
            specks = scored_specks(field, candidates.bodies, decisions)
            clusters = find_clusters(specks, mammogram.spacing_mm, mammogram.pixels.shape)
            case = Case(
                image=image,
                hit_scores=tuple(
                    hit_score(clusters, label, mammogram.spacing_mm) for label in image.clusters
                ),
                cluster_scores=tuple(cluster.score for cluster in clusters),
                breast=None,
                pectoral=None,
            )
            results[name].append(_Result(case, decisions[counted]))
    return results


def _classifiers(train: Labels, run: TrainingRun) -> dict[str, Decide]:
    """The shipped SVM, and its rivals on its scale, so that one rule turns any of them into clusters."""
    model = load_model(MethodName.CONTOURLET_ASVM)
    stage = f"samples-{run.model('anatomy').digest[:12]}"
    fitted = replace(train, images=set_aside(train.images, run)[0])
    samples = run.stage(stage, partial(collect_samples, fitted, run))
    tuned = Settings(**{name: model.parameters[name] for name in Settings.__annotations__})
    some = samples.features[run.rng("scale").permutation(len(samples.features))[:10_000]]
    scale = np.sort(model.run(some * samples.deviation + samples.mean)[0])

    def on_scale(rival: Decide) -> Decide:
        own = np.sort(rival(some))
        return lambda features: np.interp(rival((features - samples.mean) / samples.deviation), own, scale)

    rivals = {name: on_scale(rival) for name, rival in fit_rivals(samples, tuned, run).items()}
    return {"adaptive SVM": lambda features: model.run(features)[0], **rivals}
