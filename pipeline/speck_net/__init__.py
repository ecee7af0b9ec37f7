"""The default method: one net finds single calcifications, and a second judges where they gather."""

from collections.abc import Mapping

import numpy as np

from models.loader import Model
from pipeline.anatomy import Anatomy, find_anatomy
from pipeline.clustering import make_cluster
from pipeline.records import Calcification, Findings, Mammogram, ShowStage
from pipeline.speck_net.lesions import find_lesions, score_of
from pipeline.speck_net.relief import Relief, make_relief, steadied
from pipeline.speck_net.sites import find_sites
from pipeline.speck_net.specks import Specks, find_specks

SPECK_NET, CLUSTER_NET = "speck-net", "speck-net-clusters"
MODELS = ("anatomy", SPECK_NET, CLUSTER_NET)
LONE_SCORE = 0.6  # a speck outside any cluster is listed only if it is this sure
LEAST_SCORE = 0.01  # a cluster under this is noise, and its specks would only clutter the results
MAX_UNMARKED = 10  # clusters listed beyond those that some operating point marks


def analyze(
    mammogram: Mammogram,
    models: Mapping[str, Model],
    show_stage: ShowStage | None = None,
    anatomy: Anatomy | None = None,
) -> Findings:
    anatomy = anatomy or find_anatomy(mammogram, models["anatomy"])
    relief = make_relief(mammogram, steadied(anatomy, mammogram.pixels.shape))
    specks, answers = find_specks(relief, models[SPECK_NET])
    lesions = find_lesions(specks, find_sites(relief, specks, answers), models[CLUSTER_NET])
    scores = [score_of(lesion.odds, models[CLUSTER_NET].parameters) for lesion in lesions]
    lesions = lesions[: _count_to_list(np.array(scores), models[SPECK_NET])]
    if show_stage:
        show_stage("working grid", relief.pixels)
        show_stage("contrast over noise", relief.heights.clip(0))

    listed = np.unique(
        np.concatenate([np.flatnonzero(specks.score >= LONE_SCORE), *(one.rows for one in lesions)])
    )
    found = dict(zip(listed.tolist(), _calcifications(specks[listed], relief), strict=True))
    spacing_mm, shape = mammogram.spacing_mm, mammogram.pixels.shape
    return Findings(
        breast=anatomy.breast,
        pectoral=anatomy.pectoral,
        calcifications=tuple(found.values()),
        clusters=tuple(
            make_cluster([found[row] for row in lesion.rows], score, spacing_mm, shape)
            for lesion, score in zip(lesions, scores, strict=False)
        ),
    )


def _count_to_list(scores: np.ndarray, speck_net: Model) -> int:
    least = min(speck_net.parameters.get("operating_points", {}).values(), default=0)
    return int(min(np.count_nonzero(scores >= LEAST_SCORE), np.count_nonzero(scores >= least) + MAX_UNMARKED))


def _calcifications(specks: Specks, relief: Relief) -> tuple[Calcification, ...]:
    columns = specks.score, specks.length_mm, specks.width_mm, specks.angle_deg
    return tuple(
        Calcification(
            x=x,
            y=y,
            score=score,
            length_mm=length,
            width_mm=width,
            angle_deg=relief.grid.angle_to_stored(angle),
        )
        for (x, y), score, length, width, angle in zip(
            relief.to_stored(specks.points).tolist(), *(column.tolist() for column in columns), strict=True
        )
    )
