"""Sets a third of the patients aside from a published method's training, to set its operating points on."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from models.loader import Model
from node.batch.evaluate.labels import LabelledImage
from pipeline.names import OperatingPoint
from pipeline.records import Findings, Mammogram
from training.calibration import operating_points, patient_folds
from training.run import MissingLabelsError, TrainingRun

FOLDS = 3


def set_aside(
    images: Sequence[LabelledImage], run: TrainingRun
) -> tuple[list[LabelledImage], list[LabelledImage]]:
    """The images to fit to, and the others. Each part has some without calcifications."""
    clear = [image for image in images if image.is_clear]
    if len({image.patient for image in clear}) < 2:
        raise MissingLabelsError("needs images of two patients whose `calcifications` is `none`")
    usable = [image for image in images if image.is_clear or image.is_benign or image.clusters]
    folds = patient_folds(usable, FOLDS, run.rng("folds")) | patient_folds(
        clear, FOLDS, run.rng("clear folds")
    )
    fitted = [image for image in usable if folds[image.patient]]
    return fitted, [image for image in usable if not folds[image.patient]]


def save_calibrated(
    name: str,
    model: Model,
    analyze: Callable[[Mammogram, Mapping[str, Model]], Findings],
    held_out: Sequence[LabelledImage],
    run: TrainingRun,
) -> None:
    unset = {**model.parameters, "operating_points": dict.fromkeys(OperatingPoint, 1.0)}
    models = {"anatomy": run.model("anatomy"), name: replace(model, parameters=unset)}
    unwanted = [image for image in held_out if not image.clusters]
    scores = [
        [cluster.score for cluster in analyze(image.load(), models).clusters]
        for image in run.track(unwanted, "Operating points")
    ]
    run.save(name, model.weights, unset | {"operating_points": operating_points(unwanted, scores)})
