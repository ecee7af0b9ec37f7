"""What every net here is built from and run with."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional


def convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    """Normalised and rectified. The size of the map is divided by the stride exactly."""
    kernel = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(kernel, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="nearest")


def forward(net: nn.Module, *inputs: np.ndarray) -> Tensor:
    with half_precision():
        return net(*map(_tensor, inputs)).float()


def half_precision() -> Any:
    """On the processors where it is faster."""
    return torch.autocast("cpu", torch.bfloat16, bool(torch.cpu.get_capabilities().get("avx512_bf16")))


def _tensor(array: np.ndarray) -> Tensor:
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    return tensor.contiguous(memory_format=torch.channels_last) if array.ndim == 4 else tensor
