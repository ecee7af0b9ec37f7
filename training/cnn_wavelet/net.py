"""The paper's seven-layer CNN, and its training by SGD with momentum."""

from itertools import pairwise

import numpy as np
import torch
from torch import nn

from pipeline.cnn_wavelet.tiles import TILE_PX
from training.cnn_wavelet.tiles import TileSet
from training.layers import forward
from training.run import TrainingRun, export_onnx

FILTERS = (8, 16, 32, 64, 128, 256, 512)
LEARNING_RATE = 0.01
EPOCHS = 10
STEPS_PER_EPOCH = 300
BATCH = 48


def build_net() -> nn.Sequential:
    """Pooling commutes with ReLU, and going first it leaves a quarter of the work to what follows."""
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise((1, *FILTERS)):
        layers += [
            nn.Conv2d(inputs, outputs, 3, padding=1, bias=False),
            nn.MaxPool2d(2, ceil_mode=True),  # rounding down would leave nothing of 101 pixels
            nn.BatchNorm2d(outputs),
            nn.ReLU(),
        ]
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(FILTERS[-1], 2))


def fit_net(tiles: TileSet, run: TrainingRun) -> bytes:
    """The trained net with its softmax, as ONNX."""
    run.seed_torch("tile net")
    net = build_net().to(memory_format=torch.channels_last)
    steps = run.scaled(EPOCHS * STEPS_PER_EPOCH, at_least=20)
    optimiser = torch.optim.SGD(net.parameters(), LEARNING_RATE, momentum=0.9, weight_decay=1e-3, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _, rng in run.steps("tile net", steps, net, optimiser, schedule, tiles):
        rows, pixels, targets = tiles.draw(BATCH, rng)
        logits = forward(net, pixels)
        optimiser.zero_grad()
        nn.functional.cross_entropy(logits, torch.from_numpy(np.c_[1 - targets, targets])).backward()
        optimiser.step()
        schedule.step()
        tiles.note_errors(rows, np.abs(logits.detach().softmax(1)[:, 1].numpy() - targets))
    net.append(nn.Softmax(1)).to(memory_format=torch.contiguous_format)
    return export_onnx(net, {"tiles": torch.zeros(2, 1, TILE_PX, TILE_PX)}, free_axes=(0,))
