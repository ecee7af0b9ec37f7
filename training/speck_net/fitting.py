"""What the training of both nets shares."""

from typing import Any

import torch


class Optimiser:
    """AdamW on a one-cycle schedule."""

    def __init__(self, net: Any, steps: int, *, peak_rate: float, decay: float = 0.02) -> None:
        net.to(memory_format=torch.channels_last)
        self._adam = torch.optim.AdamW(net.parameters(), weight_decay=decay, fused=True)
        self._schedule = torch.optim.lr_scheduler.OneCycleLR(self._adam, peak_rate, steps + 20, pct_start=0.1)
        self.parts = (net, self._adam, self._schedule)

    def step(self, loss: Any) -> None:
        self._adam.zero_grad()
        loss.backward()
        self._adam.step()
        self._schedule.step()


def in_bfloat16(net: Any, *inputs: Any) -> Any:
    """The net's float32 output, computed at half the precision and over twice the speed."""
    with torch.autocast("cpu", torch.bfloat16):
        return net(*inputs).float()
