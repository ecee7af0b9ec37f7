"""How the settings want an image analyzed."""

from collections.abc import Iterable

from node.records import STUDY_KINDS, AnalysisOptions
from node.settings.model import Settings
from pipeline.names import MethodName


def analysis_options(
    settings: Settings, *, method: str | None = None, sender: str = "", destinations: Iterable[str] = ()
) -> AnalysisOptions:
    entry = next((each for each in settings.senders if each.ae_title == sender), None)
    return AnalysisOptions(
        method=MethodName(method or settings.analysis.method),
        operating_point=settings.analysis.operating_point,
        models_dir=settings.analysis.models_dir,
        kinds=settings.kinds_for(destinations) - STUDY_KINDS,
        **(entry.model_dump(include={"spacing_mm", "for_processing", "other_classes"}) if entry else {}),
    )
