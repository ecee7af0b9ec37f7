"""Makes the anatomy model."""

from functools import partial

import numpy as np
import onnx
import torch

from models.loader import Model
from node.batch.evaluate.labels import Labels
from pipeline.anatomy.inputs import OUTLINE_SHAPE, POSE_SHAPE
from pipeline.anatomy.pose import find_pose
from training.anatomy.fit import Round, fit, guess_masks
from training.anatomy.nets import ENCODER, Both, OutlineNet, PoseNet, pretrained_encoder
from training.anatomy.pose import train_pose
from training.anatomy.views import View, view_of
from training.run import CannotTrainError, MissingLabelsError, TrainingRun, export_onnx

ROUNDS = (
    Round(steps=1500, guessed_share=0, plain_share=0.2),
    Round(steps=4500, guessed_share=0.28, plain_share=0.2),
    Round(steps=1500, guessed_share=0.1, plain_share=0.55),
)
LEAST_BREAST_LOGIT = -1.0  # to refuse a breast is worse than to search an empty image


def train(labels: Labels, run: TrainingRun) -> None:
    images = labels.images
    if not (any(image.breast for image in images) and any(image.pectoral for image in images)):
        raise MissingLabelsError("needs images with a `breast` outline and images with a `pectoral` outline")
    views = run.stage("anatomy views", lambda: [view_of(each) for each in run.track(images, "anatomy: read")])
    outline, views = train_outline(views, run)
    export(train_pose(views, run), outline, views, run)


def train_outline(labelled: list[View], run: TrainingRun) -> tuple[OutlineNet, list[View]]:
    """Also returns the views that the last round learned from."""
    run.seed_torch("outline")
    net = OutlineNet(_encoder()).to(memory_format=torch.channels_last)
    views = labelled
    for number, plan in enumerate(ROUNDS, 1):
        if plan.guessed_share:
            views = run.stage(f"anatomy guesses {number}", partial(guess_masks, labelled, net, run))
        fit(f"anatomy outlines {number}", net, views, plan, run)
    return net, views


def export(pose: PoseNet, outline: OutlineNet, views: list[View], run: TrainingRun) -> None:
    examples = {"whole": torch.zeros(1, 3, *POSE_SHAPE), "upright": torch.zeros(1, 3, *OUTLINE_SHAPE)}
    model = Model(weights=_halved(export_onnx(Both(pose, outline), examples, free_axes=(0,))), parameters={})
    # Even after the briefest training, the images that the methods learn from must pass for breasts.
    lowest = min(find_pose(view.picture.astype(np.float32), model).breast_logit for view in views)
    run.save("anatomy", model.weights, {"least_breast_logit": round(min(LEAST_BREAST_LOGIT, lowest - 1), 2)})


def _halved(serialised: bytes) -> bytes:
    """Stores the large weights in 16 bits. The runtime widens them once, as it loads the model."""
    model = onnx.load_from_string(serialised)
    for weights in model.graph.initializer:
        if weights.data_type == onnx.TensorProto.FLOAT and len(weights.dims) > 1:
            name, half = weights.name, onnx.numpy_helper.to_array(weights).astype(np.float16)
            weights.CopyFrom(onnx.numpy_helper.from_array(half, f"{name}.half"))
            widen = onnx.helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, widen)
    return model.SerializeToString()


def _encoder() -> torch.nn.Module:
    try:
        return pretrained_encoder()
    except OSError as error:
        raise CannotTrainError(f"needs {ENCODER} from the Hugging Face Hub or its cache: {error}") from error
