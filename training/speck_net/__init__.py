"""Trains the nets of speck-net, and sets its scores and operating points. docs/speck-net.md tells how."""

from functools import cache, partial

from models.loader import Model
from node.batch.evaluate.labels import Labels
from pipeline.speck_net import CLUSTER_NET, SPECK_NET
from training.calibration import patient_folds
from training.run import CannotTrainError, MissingLabelsError, TrainingRun
from training.speck_net.clusters import export_site_nets, lesion_odds, train_site_net
from training.speck_net.sites import Examples, harvest_sites
from training.speck_net.sources import load_material
from training.speck_net.specks import train_speck_net
from training.speck_net.unseen import UNSCALED, fit_scale, score_image, thresholds, write_scores

FOLDS = 4


def train(labels: Labels, run: TrainingRun) -> None:
    unwanted = [image for image in labels.images if image.is_clear or image.is_benign]
    if len({image.patient for image in unwanted}) < 2:
        raise MissingLabelsError("needs images of two patients with no calcifications or with BI-RADS 1 or 2")
    images = [*unwanted, *(image for image in labels.images if image.clusters)]
    folds = patient_folds([*images, *labels.crops], FOLDS, run.rng("folds"))
    material = cache(partial(load_material, labels, run))
    weights = run.stage("speck-weights", lambda: train_speck_net(material(), run))
    speck_net = Model(weights=weights, parameters={})

    def harvest(fold: int) -> list[Examples]:
        own = material().of_patients({patient for patient, home in folds.items() if home == fold})
        return harvest_sites(own, speck_net, run, f"cluster scenes {fold + 1}")

    sites = [run.stage(f"sites-{fold}", partial(harvest, fold)) for fold in range(FOLDS)]
    nets = [train_site_net(_without(sites, fold), run, f"cluster-net-{fold}") for fold in range(FOLDS)]

    export = partial(export_site_nets, examples=next(part for parts in sites for part in parts))
    common = {"anatomy": run.model("anatomy"), SPECK_NET: speck_net}
    unseen = [common | {CLUSTER_NET: Model(weights=export([net]), parameters=UNSCALED)} for net in nets]
    scored = [
        score_image(image, unseen[folds[image.patient]]) for image in run.track(images, "cross-validation")
    ]
    lesions = [
        odds for net, own in zip(nets, sites, strict=True) for part in own for odds in lesion_odds(net, part)
    ]
    scale = fit_scale(scored, lesions)
    scored = [each.on_scale(scale) for each in scored]
    run.save(CLUSTER_NET, export(nets), scale)
    run.save(SPECK_NET, weights, {"operating_points": thresholds(scored)})
    write_scores(scored, run.output / "speck-net-unseen.jsonl")


def _without(sites: list[list[Examples]], fold: int) -> Examples:
    others = [part for home, parts in enumerate(sites) if home != fold for part in parts]
    if not others or not (examples := Examples.joined(others)).has_both_kinds:
        raise CannotTrainError("found too few specks that gather; add images, or raise --effort")
    return examples
