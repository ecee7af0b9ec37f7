"""Half precision for training, on the processors where it is faster."""

from typing import Any

import torch


def half_precision() -> Any:
    return torch.autocast("cpu", torch.bfloat16, bool(torch.cpu.get_capabilities().get("avx512_bf16")))
