"""The default method: one net finds single calcifications, and a second judges each group of them."""

from collections.abc import Mapping

from models.loader import Model
from pipeline.anatomy import find_anatomy
from pipeline.clustering import find_clusters
from pipeline.field import Field, make_field
from pipeline.records import Calcification, Findings, Mammogram, ShowStage
from pipeline.speck_net.specks import Specks, find_specks

MODELS = ("anatomy", "speck-net")


def analyze(
    mammogram: Mammogram, models: Mapping[str, Model], show_stage: ShowStage | None = None
) -> Findings:
    anatomy = find_anatomy(mammogram, models["anatomy"])
    field = make_field(mammogram, anatomy)
    specks = find_specks(field, lambda patches: models["speck-net"].run(patches)[0])
    specks = specks[specks.score >= 0.5]
    fine = _calcifications(specks[specks.fine], field)
    clusters = find_clusters(fine, mammogram.spacing_mm, mammogram.pixels.shape)
    return Findings(
        breast=anatomy.breast,
        pectoral=anatomy.pectoral,
        calcifications=_calcifications(specks, field),
        clusters=clusters[:20],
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
