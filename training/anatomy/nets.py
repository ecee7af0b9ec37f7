"""The two nets of the anatomy model: a small one for the pose, and a U-Net for the outlines."""

from collections import OrderedDict

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.anatomy.inputs import LOG_GAIN, LOG_KNEE
from pipeline.anatomy.pose import Answer
from training.layers import half_precision


def forward(net: nn.Module, batch: np.ndarray) -> Tensor:
    with half_precision():
        return net(torch.from_numpy(batch).contiguous(memory_format=torch.channels_last))


def _layer(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="nearest")


class _ChannelNorm(nn.LayerNorm):
    def __init__(self, width: int) -> None:
        super().__init__(width, eps=1e-6)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.movedim(1, 3)).movedim(3, 1)


class _Block(nn.Module):
    """ConvNeXt's block, under the names that its published weights use."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv_dw = nn.Conv2d(width, width, 7, padding=3, groups=width)
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.mlp = nn.Sequential(
            OrderedDict(fc1=nn.Linear(width, 4 * width), act=nn.GELU(), fc2=nn.Linear(4 * width, width))
        )
        self.gamma = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor) -> Tensor:
        change = self.mlp(self.norm(self.conv_dw(x).movedim(1, 3)))
        return x + (change * self.gamma.to(change.dtype)).movedim(3, 1)


def _stage(inputs: int, outputs: int, depth: int) -> nn.Sequential:
    halve = [_ChannelNorm(inputs), nn.Conv2d(inputs, outputs, 2, 2)] if outputs > inputs else []
    blocks = [_Block(outputs) for _ in range(depth)]
    return nn.Sequential(OrderedDict(downsample=nn.Sequential(*halve), blocks=nn.Sequential(*blocks)))


class Encoder(nn.Module):
    """ConvNeXt-Atto. Gives features at strides 4, 8, 16 and 32; the first stay as they were published."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 40, 4, 4), _ChannelNorm(40))
        self.stages = nn.ModuleList(
            _stage(*sizes) for sizes in [(40, 40, 2), (40, 80, 2), (80, 160, 6), (160, 320, 2)]
        )

    def forward(self, x: Tensor) -> list[Tensor]:
        with torch.no_grad():
            features = [self.stages[0](self.stem(x))]
        for stage in self.stages[1:]:
            features.append(stage(features[-1]))
        return features


class OutlineNet(nn.Module):
    """Takes the upright breast's channels. Gives logits of breast and muscle at half their size."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder()
        self.narrow = _layer(160, 64, size=1)
        self.context = nn.Sequential(_layer(320, 64, size=1), _layer(64, 64))
        self.up16 = _layer(64, 48)
        self.skip8, self.up8 = _layer(80, 48, size=1), _layer(48, 32)
        self.skip4, self.up4 = _layer(40, 32, size=1), nn.Sequential(_layer(32, 32), _layer(32, 16, size=1))
        self.skip2, self.up2 = _layer(3, 16, 2), _layer(16, 16)
        self.coarse, self.fine = nn.Conv2d(32, 2, 1), nn.Conv2d(16, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        at4, at8, at16, at32 = self.encoder(x)
        at16 = self.up16(self.narrow(at16) + _doubled(self.context(at32)))
        at8 = self.up8(self.skip8(at8) + _doubled(at16))
        at4 = self.up4(self.skip4(at4) + _doubled(at8))
        at2 = self.up2(self.skip2(x) + _doubled(at4))
        # The fine logits only correct the smooth coarse ones, which keeps outlines free of steps.
        smooth = functional.interpolate(self.coarse(at8).float(), scale_factor=4.0, mode="bilinear")
        return 3 * (smooth + self.fine(at2).float())


class PoseNet(nn.Module):
    """Takes a whole image's channels. Gives the logits that `Answer` names."""

    def __init__(self) -> None:
        super().__init__()
        widths = [(4, 24, 2), (24, 48, 2), (48, 48, 1), (48, 64, 2), (64, 64, 1), (64, 64, 2)]
        self.features = nn.Sequential(*(_layer(*width) for width in widths))
        self.head = nn.Sequential(
            nn.Flatten(), nn.Linear(64 * 4 * 4, 64), nn.ReLU(), nn.Linear(64, len(Answer))
        )

    def forward(self, x: Tensor) -> Tensor:
        # The logarithm hides what is bright, and a negative is bright where it matters.
        linear = 4 * (((x[:, :1] + 2) / LOG_GAIN).exp() - 1) / LOG_KNEE - 2
        return self.head(self.features(torch.cat([x, linear], dim=1))).float()


class Both(nn.Module):
    """One file for both nets. A caller that needs one gives the other an empty batch."""

    def __init__(self, pose: PoseNet, outline: OutlineNet) -> None:
        super().__init__()
        self.pose, self.outline = pose, outline

    def forward(self, whole: Tensor, upright: Tensor) -> tuple[Tensor, Tensor]:
        return self.pose(whole), self.outline(upright)
