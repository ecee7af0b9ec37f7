"""The two nets of the anatomy model: a small one for the pose, and a U-Net for the outlines."""

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.anatomy.inputs import LOG_GAIN, LOG_KNEE
from pipeline.anatomy.pose import Answer
from training.layers import convolution, doubled

ENCODER, ENCODER_REVISION = "timm/convnext_atto.d2_in1k", "435c0a8d02d5b872e90c8cde36887465982cb399"


def pretrained_encoder() -> nn.Module:
    """ConvNeXt-Atto. Gives features at strides 4, 8, 16 and 32; the first stay as they were published."""
    encoder = timm.create_model(f"hf-hub:{ENCODER}@{ENCODER_REVISION}", pretrained=True, features_only=True)
    for part in (encoder.stem_0, encoder.stem_1, encoder.stages_0):
        part.requires_grad_(False)
    return encoder


class OutlineNet(nn.Module):
    """Takes the upright breast's channels. Gives logits of breast and muscle at half their size."""

    def __init__(self, encoder: nn.Module) -> None:
        super().__init__()
        self.encoder = encoder
        self.narrow = convolution(160, 64, size=1)
        self.context = nn.Sequential(convolution(320, 64, size=1), convolution(64, 64))
        self.up16 = convolution(64, 48)
        self.skip8, self.up8 = convolution(80, 48, size=1), convolution(48, 32)
        self.skip4, self.up4 = (
            convolution(40, 32, size=1),
            nn.Sequential(convolution(32, 32), convolution(32, 16, size=1)),
        )
        self.skip2, self.up2 = convolution(3, 16, stride=2), convolution(16, 16)
        self.coarse, self.fine = nn.Conv2d(32, 2, 1), nn.Conv2d(16, 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        at4, at8, at16, at32 = self.encoder(x)
        at16 = self.up16(self.narrow(at16) + doubled(self.context(at32)))
        at8 = self.up8(self.skip8(at8) + doubled(at16))
        at4 = self.up4(self.skip4(at4) + doubled(at8))
        at2 = self.up2(self.skip2(x) + doubled(at4))
        # The fine logits only correct the smooth coarse ones, which keeps outlines free of steps.
        smooth = functional.interpolate(self.coarse(at8).float(), scale_factor=4.0, mode="bilinear")
        return 3 * (smooth + self.fine(at2).float())


class PoseNet(nn.Module):
    """Takes a whole image's channels. Gives the logits that `Answer` names."""

    def __init__(self) -> None:
        super().__init__()
        widths = [(4, 24, 2), (24, 48, 2), (48, 48, 1), (48, 64, 2), (64, 64, 1), (64, 64, 2)]
        self.features = nn.Sequential(
            *(convolution(inputs, outputs, stride=stride) for inputs, outputs, stride in widths)
        )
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
