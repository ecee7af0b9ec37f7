"""Trains both nets of speck-net and sets its operating points. docs/speck-net.md tells how."""

import json
from collections.abc import Callable, Sequence
from functools import cache, partial

from models.loader import Model
from node.evaluate.labels import LabelledImage
from pipeline.anatomy import Anatomy, find_anatomy
from pipeline.records import Mammogram, NotAnalyzableError
from pipeline.scoring import MISSED, hit_score
from pipeline.speck_net import CLUSTER_NET, SPECK_NET, analyze
from training.calibration import operating_points, patient_folds
from training.run import MissingLabelsError, TrainingRun
from training.speck_net.clusters import export_average, harvest_sites, refine_site_net, train_site_net
from training.speck_net.scenes import Source, load_source, rough_anatomy
from training.speck_net.specks import train_speck_net

FOLDS = 4
LEAST_THRESHOLD = 0.05  # with too few images to show a false mark, the rates alone would mark everything


def train(images: Sequence[LabelledImage], run: TrainingRun) -> None:
    # Any other image may hold a cluster that nobody labelled.
    tissue = [image for image in images if (image.is_clear or image.is_benign) and not image.clusters]
    if len({image.patient for image in tissue}) < 2:
        raise MissingLabelsError("needs images of two patients with no calcifications or with BI-RADS 1 or 2")
    usable = [*tissue, *(image for image in images if image.clusters)]
    folds = patient_folds(usable, FOLDS, run.rng("folds"))
    anatomy = run.model("anatomy")

    weights = run.stage("speck-weights", lambda: train_speck_net(_load(tissue, rough_anatomy, run), run))
    speck_net = Model(weights=weights, parameters={})
    sources = cache(lambda: _load(usable, partial(find_anatomy, model=anatomy), run))
    examples = run.stage("sites", lambda: harvest_sites(sources(), folds, speck_net, run, subtle=False))
    subtle = run.stage("subtle-sites", lambda: harvest_sites(sources(), folds, speck_net, run, subtle=True))
    nets = [train_site_net(examples, fold, run) for fold in range(FOLDS)]
    examples += subtle
    nets = [refine_site_net(net, examples, fold, run) for fold, net in enumerate(nets)]

    unseen = [Model(weights=export_average([net]), parameters={}) for net in nets]
    scores, hits = [], {}
    for image in run.track(usable, "cross-validation"):
        models = {"anatomy": anatomy, SPECK_NET: speck_net, CLUSTER_NET: unseen[folds[image.patient]]}
        found, hits[image.file] = _score(image, models)
        scores.append(found)
    points = {name: max(value, LEAST_THRESHOLD) for name, value in operating_points(usable, scores).items()}
    run.save(CLUSTER_NET, export_average(nets), {})
    run.save(SPECK_NET, weights, {"operating_points": points})
    report = [
        {"file": i.file, "clusters": found, "hits": hits[i.file]}
        for i, found in zip(usable, scores, strict=True)
    ]
    (run.output / "speck-net-unseen.jsonl").write_text("".join(json.dumps(row) + "\n" for row in report))


def _load(
    images: Sequence[LabelledImage], find: Callable[[Mammogram], Anatomy], run: TrainingRun
) -> list[Source]:
    return [load_source(image, find) for image in run.track(images, "reading")]


def _score(image: LabelledImage, models: dict[str, Model]) -> tuple[list[float], list[float]]:
    """The score of each cluster found, and of the best hit on each labelled one."""
    mammogram = image.load()
    try:
        clusters = analyze(mammogram, models).clusters
    except NotAnalyzableError:
        return [], [MISSED] * len(image.clusters)
    hits = [hit_score(clusters, label, mammogram.spacing_mm) for label in image.clusters]
    return [cluster.score for cluster in clusters], hits
