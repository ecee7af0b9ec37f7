"""Sets a third of the patients aside from a published method's training, to set its operating points on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from models.loader import Model
from node.batch.evaluate.labels import LabelledImage
from pipeline.names import OperatingPoint
from pipeline.records import Findings, Mammogram
from training.calibration import MODERN_MM, operating_points
from training.run import MissingLabelsError, TrainingRun

FOLDS = 3


def set_aside(
    images: Sequence[LabelledImage], run: TrainingRun
) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """The images to fit to, and the others. Each part gets its share of every set and kind of patient."""
    clear = {image.patient for image in images if image.is_clear}
    if len(clear) < 2:
        raise MissingLabelsError("needs images of two patients whose `calcifications` is `none`")
    usable = [image for image in images if image.is_clear or image.is_benign or image.clusters]
    with_cluster = {image.patient for image in images if image.clusters}
    sets = {image.patient: image.set for image in usable}
    patients = run.rng("folds").permutation(sorted(sets)).tolist()
    patients.sort(key=lambda patient: (patient not in clear, patient in with_cluster, sets[patient]))
    aside = set(patients[::FOLDS])
    fitted = [image for image in usable if image.patient not in aside]
    return fitted, [image for image in usable if image.patient in aside]


def like_a_modality(images: Sequence[LabelledImage]) -> list[LabelledImage]:
    """Those with fine pixels; all of them, if no image without calcifications has such."""
    fine = [image for image in images if max(image.load().spacing_mm) <= MODERN_MM]
    return fine if any(image.is_clear for image in fine) else list(images)


def save_calibrated(
    name: str,
    model: Model,
    analyze: Callable[[Mammogram, Mapping[str, Model]], Findings],
    held_out: Sequence[LabelledImage],
    run: TrainingRun,
) -> None:
    unset = {**model.parameters, "operating_points": dict.fromkeys(OperatingPoint, 1.0)}
    models = {"anatomy": run.model("anatomy"), name: replace(model, parameters=unset)}
    unwanted = like_a_modality([image for image in held_out if not image.clusters])
    scores = [
        [cluster.score for cluster in analyze(image.load(), models).clusters]
        for image in run.track(unwanted, "Operating points")
    ]
    run.save(name, model.weights, unset | {"operating_points": operating_points(unwanted, scores)})
