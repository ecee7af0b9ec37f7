"""The method of "Breast Microcalcification Detection Algorithm Based on Contourlet and ASVM".

A contourlet transform enhances the image, K-means gives candidate regions, and an SVM judges each.
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import expit

from models.loader import Model
from pipeline.anatomy import Anatomy, find_anatomy
from pipeline.bodies import Bodies, worth_showing
from pipeline.clustering import find_clusters
from pipeline.contourlet_asvm.candidates import find_candidates
from pipeline.contourlet_asvm.features import describe
from pipeline.field import Field, make_field
from pipeline.records import Calcification, Findings, Mammogram, ShowStage

MODELS = ("anatomy", "contourlet-asvm")
LEAST_DECISION = -0.6  # well inside the margin: a faint cluster shows as many doubtful specks


def analyze(
    mammogram: Mammogram,
    models: Mapping[str, Model],
    show_stage: ShowStage | None = None,
    anatomy: Anatomy | None = None,
) -> Findings:
    anatomy = anatomy or find_anatomy(mammogram, models["anatomy"])
    field = make_field(mammogram, anatomy)
    candidates = find_candidates(field, show_stage)
    svm = models["contourlet-asvm"]
    (decisions,) = svm.run(describe(field, candidates))
    if show_stage:
        show_stage("classified", np.isin(candidates.labels, candidates.bodies.label[decisions > 0]))
    specks = scored_specks(field, candidates.bodies, decisions)
    clusters = find_clusters(specks, mammogram.spacing_mm, mammogram.pixels.shape)
    return Findings(
        breast=anatomy.breast,
        pectoral=anatomy.pectoral,
        calcifications=worth_showing(specks, clusters, svm),
        clusters=clusters,
    )


def scored_specks(field: Field, bodies: Bodies, decisions: np.ndarray) -> tuple[Calcification, ...]:
    kept = decisions > LEAST_DECISION
    return bodies[kept].calcifications(field, expit(2 * decisions[kept] - 1))
