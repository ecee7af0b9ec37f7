"""Sets the scale of the scores and the operating points by what each net says of patients whom it has not seen."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from models.loader import Model
from node.batch.evaluate.labels import LabelledImage
from pipeline.records import NotAnalyzableError
from pipeline.scoring import MISSED, hit_score
from pipeline.speck_net import LEAST_SCORE, analyze
from pipeline.speck_net.lesions import score_of
from training.calibration import IMAGES_A_LESION, MODERN_MM, operating_points

UNSCALED = {"score_slope": 1.0, "score_offset": 0.0}
LEAST_SLOPE = 0.1  # whatever few images say, a better cluster keeps a better score
LEAST_THRESHOLD = 0.02  # with too few images to show a false mark, the rates alone would mark everything


@dataclass(frozen=True, kw_only=True)
class Scored:
    image: LabelledImage
    is_modern: bool
    clusters: list[float]  # the score of each that was found
    hits: list[float]  # of the best hit on each labelled one

    def on_scale(self, scale: Mapping[str, float]) -> Self:
        def scaled(scores: list[float]) -> list[float]:
            return [each if each == MISSED else score_of(np.exp(logit(each)), scale) for each in scores]

        return replace(self, clusters=scaled(self.clusters), hits=scaled(self.hits))


def score_image(image: LabelledImage, models: Mapping[str, Model]) -> Scored:
    mammogram = image.load()
    try:
        clusters = analyze(mammogram, models).clusters
    except NotAnalyzableError:
        clusters = ()
    return Scored(
        image=image,
        is_modern=max(mammogram.spacing_mm) <= MODERN_MM,
        clusters=[cluster.score for cluster in clusters],
        hits=[hit_score(clusters, label, mammogram.spacing_mm) for label in image.clusters],
    )


def fit_scale(unscaled: Sequence[Scored], lesion_odds: Sequence[float]) -> dict[str, float]:
    """Platt's scaling, between lesions and the clusters of images that should get no mark."""
    images = _unwanted(unscaled)
    wrong = logit([score for each in images for score in each.clusters])
    right = np.log([odds for odds in lesion_odds if odds >= LEAST_SCORE])  # as no weaker cluster is listed
    if not len(wrong) or not len(right):
        return UNSCALED
    is_lesion = np.arange(len(right) + len(wrong)) < len(right)
    weights = np.where(is_lesion, len(images) / IMAGES_A_LESION / len(lesion_odds), 1)
    fit = LogisticRegression().fit(np.append(right, wrong).clip(max=30)[:, None], is_lesion, weights)
    return {"score_slope": max(float(fit.coef_[0, 0]), LEAST_SLOPE), "score_offset": float(fit.intercept_[0])}


def thresholds(scored: Sequence[Scored]) -> dict[str, float]:
    images = _unwanted(scored)
    points = operating_points([each.image for each in images], [each.clusters for each in images])
    return {point: max(threshold, LEAST_THRESHOLD) for point, threshold in points.items()}


def write_scores(scored: Sequence[Scored], path: Path) -> None:
    rows = ({"file": each.image.file, "clusters": each.clusters, "hits": each.hits} for each in scored)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def _unwanted(scored: Sequence[Scored]) -> list[Scored]:
    """Coarse images steer nothing, unless there are no others."""
    images = [each for each in scored if not each.image.clusters]
    return [each for each in images if each.is_modern] or images
