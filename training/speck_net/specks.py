"""Trains the net that finds and measures single calcifications."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.cutout import BLOCK_PX
from pipeline.grid import ORIENTATIONS
from pipeline.speck_net.specks import CELL_PX, Answer
from training.layers import convolution, doubled, forward
from training.optimiser import Optimiser
from training.run import TrainingRun, export_onnx
from training.speck_net.losses import doubting_entropy
from training.speck_net.scenes import Recipe, make_scene
from training.speck_net.sources import Material
from training.speck_net.speck_targets import UNKNOWN, speck_targets, turned

STEPS, STEPS_A_ROUND = 24_000, 1000
SCENES_A_ROUND = 36
BATCH, PATCH_PX = 8, 128
DOUBT = 0.03
LOOKALIKE_WEIGHT = 0.08  # they cover many more cells than specks do
COARSE_SOURCE_WEIGHT = 0.25
RECIPE = Recipe(apart_mm=14, crop_shares={"control": 0.08}, lesion_share=0.48, strewn_share=0.6)
MISFIT_WEIGHTS = {
    Answer.TO_MIDDLE_X: 0.15,
    Answer.TO_MIDDLE_Y: 0.15,
    Answer.LOG_LENGTH: 0.3,
    Answer.LOG_WIDTH: 0.5,
    Answer.AXIS_COS: 0.2,
    Answer.AXIS_SIN: 0.2,
}


@dataclass(frozen=True, kw_only=True)
class _Sheet:
    """What is kept of a scene."""

    heights: np.ndarray
    targets: np.ndarray
    blocks: np.ndarray  # (row, column) of those in the breast


class SpeckNet(nn.Module):
    """A U-Net that answers every 0.2 mm. It sees about 7 mm: enough to tell a speck from a part of an artery."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(convolution(1, 16, 6, CELL_PX), convolution(16, 16))
        self.middle = nn.Sequential(convolution(16, 32, stride=2), convolution(32, 32))
        self.coarse = nn.Sequential(
            convolution(32, 48, stride=2), convolution(48, 48), convolution(48, 48), convolution(48, 32, 1)
        )
        self.back_middle = nn.Sequential(convolution(32, 32), convolution(32, 16, 1))
        self.back_fine = convolution(16, 16)
        self.answer = nn.Conv2d(16, len(Answer), 1)
        for answer in (Answer.LOGIT, Answer.LOOKALIKE_LOGIT):
            nn.init.constant_(self.answer.bias[answer], -6)  # nearly every cell is tissue

    def forward(self, heights: Tensor) -> Tensor:
        fine = self.fine(heights.float() / 32)
        middle = self.middle(fine)
        middle = self.back_middle(middle + doubled(self.coarse(middle)))
        return self.answer(self.back_fine(fine + doubled(middle)))


def train_speck_net(material: Material, run: TrainingRun) -> bytes:
    run.seed_torch("speck-net")
    net = SpeckNet()
    optimiser = Optimiser(net, run.scaled(STEPS, at_least=60), peak_rate=5e-3, decay=0.03)
    sheets, turn = [], -1
    for step, rng in run.steps("speck-net", optimiser.steps, *optimiser.parts):
        if step // STEPS_A_ROUND != turn:
            turn = step // STEPS_A_ROUND
            sheets = _sheets(
                material, run.rng("speck scenes", turn), min(run.scaled(10 * SCENES_A_ROUND), SCENES_A_ROUND)
            )
        heights, targets = _batch(sheets, rng)
        optimiser.step(_loss(forward(net, heights), torch.from_numpy(targets)))
    return export_onnx(net, {"heights": torch.zeros(1, 1, PATCH_PX, PATCH_PX, dtype=torch.int8)})


def _sheets(material: Material, rng: np.random.Generator, count: int) -> list[_Sheet]:
    weights = np.array([1 if source.is_modern else COARSE_SOURCE_WEIGHT for source in material.sources])
    sheets = []
    for index in rng.choice(len(weights), count, p=weights / weights.sum()):
        source = material.sources[index]
        scene = make_scene(source, material.stock, RECIPE, rng)
        targets = speck_targets(scene, is_clear=source.label.is_clear)
        sheets.append(
            _Sheet(heights=scene.relief.heights, targets=targets, blocks=np.argwhere(scene.relief.breast))
        )
    return sheets


def _batch(sheets: list[_Sheet], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    areas = np.array([len(sheet.blocks) for sheet in sheets])
    heights, targets, side = [], [], PATCH_PX // CELL_PX
    for index in rng.choice(len(sheets), BATCH, p=areas / areas.sum()):
        sheet = sheets[index]
        middle = (
            sheet.blocks[rng.integers(len(sheet.blocks))] * BLOCK_PX + rng.integers(BLOCK_PX, size=2)
        ) // CELL_PX
        top, left = np.clip(middle - side // 2, 0, np.subtract(sheet.targets.shape[1:], side))
        targets.append(sheet.targets[:, top : top + side, left : left + side])
        heights.append(sheet.heights[None, CELL_PX * top :, CELL_PX * left :][:, :PATCH_PX, :PATCH_PX])
    orientation = ORIENTATIONS[rng.integers(len(ORIENTATIONS))]
    return orientation.apply(np.stack(heights)), turned(np.stack(targets), orientation)


def _loss(answers: Tensor, targets: Tensor) -> Tensor:
    labels = targets[:, Answer.LOGIT]
    judged = doubting_entropy(answers[:, Answer.LOGIT], labels.clamp(min=0), DOUBT) * (labels != UNKNOWN)
    aside = Answer.LOOKALIKE_LOGIT
    judged += LOOKALIKE_WEIGHT * doubting_entropy(answers[:, aside], targets[:, aside], DOUBT)
    said, meant = (each.movedim(1, 3)[labels > 0][:, list(MISFIT_WEIGHTS)] for each in (answers, targets))
    misfit = functional.smooth_l1_loss(said, meant, reduction="none", beta=0.2)
    return (judged.sum() + (misfit @ torch.tensor([*MISFIT_WEIGHTS.values()])).sum()) / (10 * BATCH)
