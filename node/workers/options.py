"""How the settings want an image analyzed."""

from collections.abc import Iterable

from node.records import STUDY_KINDS, AnalysisOptions
from node.settings.model import Settings
from pipeline.names import MethodName


def analysis_options(
    settings: Settings, *, method: str | None = None, sender: str = "", destinations: Iterable[str] = ()
) -> AnalysisOptions:
    entry = next((each for each in settings.senders if each.ae_title == sender), None)
    name = MethodName(method or settings.analysis.method)
    return AnalysisOptions(
        method=name,
        operating_point=settings.analysis.point_for(name),
        image_kinds=(entry and entry.image_kinds) or settings.analysis.image_kinds,
        models_dir=settings.analysis.models_dir,
        kinds=settings.kinds_for(destinations) - STUDY_KINDS,
        **(entry.model_dump(include={"spacing_mm", "for_processing", "other_classes"}) if entry else {}),
    )
