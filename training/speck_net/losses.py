"""Losses for labels that are sometimes wrong."""

import numpy as np
from torch import Tensor
from torch.nn import functional


def doubting_entropy(logits: Tensor, labels: Tensor, doubt: float) -> Tensor:
    """Cross-entropy, where a share `doubt` of the true positives is taken to be labelled 0.

    Real tissue holds specks and groups that nobody labelled. Forced to reject those, a net would learn
    to tell real ones from simulated ones.
    """
    entropy = functional.binary_cross_entropy_with_logits(logits, labels, reduction="none")
    return entropy - (1 - labels) * functional.softplus(logits + np.log(doubt))
