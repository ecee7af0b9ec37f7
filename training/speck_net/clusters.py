"""Trains the net that judges each site: one for each fold of the patients, and their average is shipped."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.grid import ORIENTATIONS
from training.layers import convolution, forward
from training.optimiser import Optimiser
from training.run import TrainingRun, export_onnx
from training.speck_net.losses import doubting_entropy
from training.speck_net.sites import Examples, Kind
from training.speck_net.speck_targets import UNKNOWN

STEPS, STEPS_A_ROUND = 1000, 334
LESIONS_A_BATCH, OTHERS_A_BATCH = 20, 56
DOUBT = 0.01
UNSEEN_SHARE = 0.005  # of the lesions, in which nothing can be seen
# All that is planted is far rarer in life than in the scenes.
WEIGHTS = {
    Kind.TISSUE: 1.0,
    Kind.COARSE_TISSUE: 0.25,
    Kind.PLANTED_BENIGN: 0.4,
    Kind.HARMLESS_CROP: 1.0,  # so that the seam and the medium of a crop tell nothing
    Kind.SIMULATED_LESION: 0.18,
    Kind.REAL_LESION: 0.16,
}
LEAST_BOOST = 0.02
MEMBER_WEIGHT = 0.5


class SiteNet(nn.Module):
    def __init__(self, layers: int, features: int, strewn: int) -> None:
        super().__init__()
        widths = [(layers, 16, 2), (16, 32, 2), (32, 32, 1), (32, 64, 2), (64, 64, 2)]
        self.picture = nn.Sequential(*(convolution(a, b, stride=stride) for a, b, stride in widths))
        self.summary = nn.Sequential(nn.Dropout(0.2), nn.Linear(128, 32), nn.ReLU())
        self.speck = nn.Sequential(nn.Linear(features, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU())
        self.together = nn.Sequential(nn.Linear(32 + 64 + strewn, 64), nn.ReLU())
        self.verdict, self.member = nn.Linear(64, 1), nn.Linear(32, 1)
        self.company = nn.Linear(64, 32)

    def forward(self, pictures: Tensor, features: Tensor, present: Tensor, strewn: Tensor) -> Tensor:
        """The site's logit, then for each speck the logit of being a member."""
        maps = self.picture(pictures.float() / 64)
        seen = self.summary(torch.cat([maps[:, :, 1, 1], maps.mean((2, 3))], 1))
        specks = self.speck(features) * present[:, :, None]
        known = self.together(torch.cat([seen, specks.sum(1).log1p(), specks.amax(1), strewn], 1))
        members = self.member((specks + self.company(known)[:, None]).relu())[:, :, 0]
        return torch.cat([self.verdict(known), members], 1)


class _Averaged(nn.Module):
    def __init__(self, nets: Sequence[SiteNet]) -> None:
        super().__init__()
        self.nets = nn.ModuleList(nets)

    def forward(
        self, pictures: Tensor, features: Tensor, present: Tensor, strewn: Tensor
    ) -> tuple[Tensor, Tensor]:
        return _split(torch.stack([net(pictures, features, present, strewn) for net in self.nets]).mean(0))


def export_site_nets(nets: Sequence[SiteNet], examples: Examples) -> bytes:
    inputs = zip(
        ("pictures", "features", "present", "strewn"), map(torch.from_numpy, examples[:2].inputs), strict=True
    )
    return export_onnx(_Averaged(nets), dict(inputs), free_axes=(0,))


@torch.no_grad()
def site_logits(net: SiteNet, examples: Examples) -> np.ndarray:
    net.eval()
    batches = (examples[start : start + 128] for start in range(0, len(examples.kinds), 128))
    return torch.cat([_split(forward(net, *batch.inputs))[0] for batch in batches]).numpy()


def lesion_odds(net: SiteNet, examples: Examples) -> list[float]:
    """Of each real lesion, or of each simulated one if there is none."""
    kind = Kind.REAL_LESION if Kind.REAL_LESION in examples.kinds else Kind.SIMULATED_LESION
    lesions = examples[examples.kinds == kind]
    return np.exp(site_logits(net, lesions)[lesions.bags].max(axis=1)).tolist() if len(lesions.kinds) else []


def train_site_net(examples: Examples, run: TrainingRun, name: str) -> SiteNet:
    """After the first round, other sites that pass for lesions are drawn more often.

    Their shares of the loss shrink to match, so that sharpens the gradient and does not bias the scores.
    """
    run.seed_torch(name)
    net = SiteNet(examples.pictures.shape[1], examples.features.shape[2], examples.strewn.shape[1])
    optimiser = Optimiser(net, run.scaled(STEPS, at_least=60), peak_rate=3e-3, decay=0.1)
    bags = examples.bags
    kinds = examples.kinds[bags[:, 0]]
    weights, is_lesion = np.array([WEIGHTS[kind] for kind in Kind])[kinds], kinds >= Kind.SIMULATED_LESION
    lesions, others = bags[is_lesion], bags[~is_lesion, 0]
    lesion_weight, turn = weights[is_lesion].sum(), -1
    for step, rng in run.steps(name, optimiser.steps, *optimiser.parts):
        if step // STEPS_A_ROUND != turn:
            turn, boost = step // STEPS_A_ROUND, np.ones(len(others))
            if turn:
                logits = run.stage(f"{name}-logits-{turn}", partial(site_logits, net, examples))
                boost = 1 / (1 + np.exp(-logits[others])) + LEAST_BOOST
            ladder = np.cumsum(weights[~is_lesion] * boost)
            net.train()
        chosen = lesions[rng.choice(len(lesions), LESIONS_A_BATCH, p=weights[is_lesion] / lesion_weight)]
        drawn = np.searchsorted(ladder, rng.random(OTHERS_A_BATCH) * ladder[-1], side="right")
        shares = torch.from_numpy(ladder[-1] / lesion_weight / boost[drawn]).float()
        rows, places = np.unique(np.append(chosen, others[drawn]), return_inverse=True)
        batch = examples[rows]
        pictures = np.roll(batch.pictures, rng.integers(-2, 3, 2), (2, 3))
        pictures = ORIENTATIONS[rng.integers(len(ORIENTATIONS))].apply(pictures)
        verdicts, members = _split(forward(net, pictures, *batch.inputs[1:]))
        best = verdicts[places[: chosen.size]].view(chosen.shape).amax(1)
        wrong = verdicts[places[chosen.size :]]
        optimiser.step(
            doubting_entropy(-best, torch.zeros_like(best), UNSEEN_SHARE).mean()
            + (shares * doubting_entropy(wrong, torch.zeros_like(wrong), DOUBT)).mean()
            + MEMBER_WEIGHT * _member_loss(members, torch.from_numpy(batch.members).float())
        )
    return net


def _split(answers: Tensor) -> tuple[Tensor, Tensor]:
    return answers[:, 0], answers[:, 1:]


def _member_loss(logits: Tensor, labels: Tensor) -> Tensor:
    known = labels != UNKNOWN
    total = functional.binary_cross_entropy_with_logits(logits[known], labels[known], reduction="sum")
    return total / known.sum().clamp(min=1)
