"""The default method: one net finds single calcifications, and a second judges where they gather."""

from collections.abc import Mapping

import numpy as np

from models.loader import Model
from pipeline.anatomy import find_anatomy
from pipeline.clustering import make_cluster
from pipeline.field import Field
from pipeline.records import Calcification, Findings, Mammogram, ShowStage
from pipeline.speck_net.lesions import find_lesions
from pipeline.speck_net.specks import Specks, find_specks, speck_field

SPECK_NET, CLUSTER_NET = "speck-net", "speck-net-clusters"
MODELS = ("anatomy", SPECK_NET, CLUSTER_NET)
LONE_SCORE = 0.6  # a speck outside any cluster is listed only if it is this sure
LEAST_SCORE = 0.01  # a cluster under this is noise, and its specks would only clutter the results
MAX_UNMARKED = 10  # clusters listed beyond those that some operating point marks


def analyze(
    mammogram: Mammogram, models: Mapping[str, Model], show_stage: ShowStage | None = None
) -> Findings:
    anatomy = find_anatomy(mammogram, models["anatomy"])
    field = speck_field(mammogram, anatomy)
    specks = find_specks(field, models[SPECK_NET])
    lesions = [one for one in find_lesions(field, specks, models[CLUSTER_NET]) if one.score >= LEAST_SCORE]
    least = min(models[SPECK_NET].parameters.get("operating_points", {}).values(), default=0)
    lesions = lesions[: sum(lesion.score >= least for lesion in lesions) + MAX_UNMARKED]
    if show_stage:
        show_stage("working grid", field.pixels)
        show_stage("contrast over noise", field.band.clip(0, 10))

    found = _calcifications(specks, field)
    listed = np.unique(
        np.concatenate([np.flatnonzero(specks.score >= LONE_SCORE), *(one.rows for one in lesions)])
    )
    spacing_mm, shape = mammogram.spacing_mm, mammogram.pixels.shape
    return Findings(
        breast=anatomy.breast,
        pectoral=anatomy.pectoral,
        calcifications=tuple(found[row] for row in listed),
        clusters=tuple(
            make_cluster([found[row] for row in lesion.rows], lesion.score, spacing_mm, shape)
            for lesion in lesions
        ),
    )


def _calcifications(specks: Specks, field: Field) -> tuple[Calcification, ...]:
    columns = specks.score, specks.length_mm, specks.width_mm, specks.angle_deg
    return tuple(
        Calcification(
            x=x,
            y=y,
            score=score,
            length_mm=length,
            width_mm=width,
            angle_deg=field.grid.angle_to_stored(angle),
        )
        for (x, y), score, length, width, angle in zip(
            field.to_stored(specks.points).tolist(), *(column.tolist() for column in columns), strict=True
        )
    )
