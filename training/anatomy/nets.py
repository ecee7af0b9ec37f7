"""The two nets of the anatomy model: a small one for the pose, and a U-Net for the outlines."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.anatomy.inputs import LOG_GAIN, LOG_KNEE
from pipeline.anatomy.pose import Answer


def _layer(inputs: int, outputs: int, stride: int = 1, size: int = 3, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, dilation * (size // 2), dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="nearest")


class _Residual(nn.Module):
    """ResNet's basic block, under the names that its published weights use."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1, _ = _layer(inputs, outputs, stride)
        self.conv2, self.bn2, _ = _layer(outputs, outputs)
        self.downsample = _layer(inputs, outputs, stride, 1)[:2] if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        inner = self.bn1(self.conv1(x)).relu_()
        return (self.bn2(self.conv2(inner)) + self.downsample(x)).relu_()


class Encoder(nn.Module):
    """ResNet-18 as far as the first block at stride 16. Its first two stages stay frozen."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1, _ = _layer(3, 64, 2, 7)
        self.layer1 = nn.Sequential(_Residual(64, 64), _Residual(64, 64))
        self.layer2 = nn.Sequential(_Residual(64, 128), _Residual(128, 128))
        self.layer3 = nn.Sequential(_Residual(128, 256))

    def train(self, mode: bool = True) -> "Encoder":
        super().train(mode)
        self.bn1.eval()
        self.layer1.eval()
        return self

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        with torch.no_grad():
            fine = self.layer1(functional.max_pool2d(self.bn1(self.conv1(x)), 3, 2, 1).relu_())
        middle = self.layer2(fine)
        return fine, middle, self.layer3(middle)


class OutlineNet(nn.Module):
    """Takes the upright breast's channels. Gives logits of breast and muscle at half their size."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = Encoder()
        self.narrow = _layer(256, 64, size=1)
        self.context = nn.Sequential(_layer(64, 64, 2), _layer(64, 64), _layer(64, 64, dilation=2))
        self.up16 = _layer(64, 48)
        self.skip8, self.up8 = _layer(128, 48, size=1), _layer(48, 32)
        self.skip4, self.up4 = _layer(64, 32, size=1), nn.Sequential(_layer(32, 32), _layer(32, 16, size=1))
        self.skip2, self.up2 = _layer(3, 16, 2), _layer(16, 16)
        self.coarse, self.fine = nn.Conv2d(32, 2, 1), nn.Conv2d(16, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        at4, at8, at16 = self.encoder(x)
        at16 = self.narrow(at16)
        at16 = self.up16(at16 + _doubled(self.context(at16)))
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
