"""Steps a net's weights: Muon for its matrices and kernels, and AdamW for the rest."""

from typing import Any

import torch

WARM_UP_STEPS = 50
LEAST_ROWS = 16  # a narrower matrix is an output layer, which Muon does not suit


class Optimiser:
    """The rate holds for the first 30 % of the steps, then falls evenly to nothing."""

    def __init__(self, net: Any, steps: int, *, peak_rate: float, decay: float = 0.02) -> None:
        self.net, self.steps = net.to(memory_format=torch.channels_last), steps
        self._kernels = [each for each in net.parameters() if each.ndim > 1 and len(each) >= LEAST_ROWS]
        others = [each for each in net.parameters() if each.ndim == 1 or len(each) < LEAST_ROWS]
        # Muon takes matrices only, so it gets flat views of the kernels' own memory.
        self._matrices = [_flat(each.detach()) for each in self._kernels]
        self._optimisers = (
            torch.optim.Muon(self._matrices, peak_rate, decay, adjust_lr_fn="match_rms_adamw"),
            torch.optim.AdamW(others, peak_rate, weight_decay=0, fused=True),
        )
        self._schedules = [
            torch.optim.lr_scheduler.LambdaLR(
                each, lambda step: min((step + 1) / WARM_UP_STEPS, 1, (1 - step / steps) / 0.7)
            )
            for each in self._optimisers
        ]
        self.parts = (net, *self._optimisers, *self._schedules)

    def step(self, loss: Any) -> None:
        self.net.zero_grad()
        loss.backward()
        for matrix, kernel in zip(self._matrices, self._kernels, strict=True):
            matrix.grad = _flat(kernel.grad)
        for part in (*self._optimisers, *self._schedules):
            part.step()


def _flat(kernel: Any) -> Any:
    return kernel.movedim(1, -1).view(len(kernel), -1)
