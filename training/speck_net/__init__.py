"""Trains the nets of speck-net and sets its operating points. docs/speck-net.md tells how."""

import json
from collections.abc import Sequence
from functools import cache, partial

from models.loader import Model
from node.batch.evaluate.labels import LabelledImage
from pipeline.records import NotAnalyzableError
from pipeline.scoring import MISSED, hit_score
from pipeline.speck_net import CLUSTER_NET, SPECK_NET, analyze
from training.calibration import operating_points, patient_folds
from training.run import CannotTrainError, MissingLabelsError, TrainingRun
from training.speck_net.clusters import export_site_nets, train_site_net
from training.speck_net.scenes import load_source
from training.speck_net.sites import Sites, harvest_sites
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

    sources = cache(lambda: [load_source(image, anatomy) for image in run.track(usable, "reading")])
    weights = run.stage("speck-weights", lambda: train_speck_net(sources()[: len(tissue)], run))
    speck_net = Model(weights=weights, parameters={})

    def harvest(fold: int) -> list[Sites]:
        own = [source for source in sources() if folds[source.label.patient] == fold]
        return harvest_sites(own, speck_net, run, f"cluster scenes {fold + 1}")

    sites = [run.stage(f"sites-{fold}", partial(harvest, fold)) for fold in range(FOLDS)]
    nets = []
    for fold in range(FOLDS):
        others = [part for home in range(FOLDS) if home != fold for part in sites[home]]
        if not others:
            raise CannotTrainError("found no specks that gather; add images, or raise --effort")
        nets.append(train_site_net(Sites.joined(others), run, f"cluster-net-{fold}"))

    unseen = [Model(weights=export_site_nets([net]), parameters={}) for net in nets]
    scores, hits = [], {}
    for image in run.track(usable, "cross-validation"):
        models = {"anatomy": anatomy, SPECK_NET: speck_net, CLUSTER_NET: unseen[folds[image.patient]]}
        found, hits[image.file] = _score(image, models)
        scores.append(found)
    points = {name: max(value, LEAST_THRESHOLD) for name, value in operating_points(usable, scores).items()}
    run.save(CLUSTER_NET, export_site_nets(nets), {})
    run.save(SPECK_NET, weights, {"operating_points": points})
    report = [
        {"file": i.file, "clusters": found, "hits": hits[i.file]}
        for i, found in zip(usable, scores, strict=True)
    ]
    (run.output / "speck-net-unseen.jsonl").write_text("".join(json.dumps(row) + "\n" for row in report))


def _score(image: LabelledImage, models: dict[str, Model]) -> tuple[list[float], list[float]]:
    """The score of each cluster found, and of the best hit on each labelled one."""
    mammogram = image.load()
    try:
        clusters = analyze(mammogram, models).clusters
    except NotAnalyzableError:
        return [], [MISSED] * len(image.clusters)
    hits = [hit_score(clusters, label, mammogram.spacing_mm) for label in image.clusters]
    return [cluster.score for cluster in clusters], hits
