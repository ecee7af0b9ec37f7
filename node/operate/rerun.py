"""Analyzes a stored image again as it was analyzed then, and compares. Nothing is stored or sent."""

import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

from node.analysis.outcome import Outcome
from node.audit.access_log import record_if_possible
from node.errors import NodeError
from node.flow.steps import cause_of
from node.operate.stored_image import StoredImage, stored_image
from node.records import AnalysisOptions, ImageKind, Status
from node.settings.model import Settings
from node.state.database.base import Database
from node.state.store.base import Store
from node.workers.options import analysis_options
from node.workers.pool import LocalWorkers
from pipeline.names import OperatingPoint
from pipeline.records import Findings

TOLERANCE = 0.001  # for scores, pixels and millimetres alike: another processor rounds otherwise
_MUST_AGREE = ("status", "reason", "pixel_sha256", "spacing_mm")
_MAY_EXPLAIN = ("software_version", "model_hash", "threshold")


class CannotRerunError(NodeError):
    """The image is gone, or has no analysis of its own to compare with."""


@dataclass(frozen=True, kw_only=True)
class Rerun:
    image_id: int
    analysis_id: int
    same: bool
    verdict: Literal["identical", "the same but for rounding", "different"]
    differences: list[str]
    changes: list[str]  # in the software or the model since then, whether or not they mattered


def rerun_image(
    settings: Settings,
    database: Database,
    store: Store,
    image_id: int,
    *,
    actor: str,
    models_dir: Path | None = None,
) -> Rerun:
    with database.read() as connection:
        image = stored_image(connection, image_id)
    try:
        rerun = _rerun(settings, store, image, models_dir)
    except Exception as error:
        which = {"study_id": image.study_id, "image_id": image_id}
        record_if_possible(database, actor, "image.rerun_failed", **which, reason=cause_of(error))
        raise
    with database.write(actor) as transaction:
        transaction.audit("image.rerun", study_id=image.study_id, **asdict(rerun))
    return rerun


def _rerun(settings: Settings, store: Store, image: StoredImage, models_dir: Path | None) -> Rerun:
    then = _recorded(image)
    assert image.analysis_id  # it has an outcome
    options = _options_of(settings, image, then)
    options = replace(options, models_dir=models_dir or options.models_dir)
    with LocalWorkers(1, settings.analysis.deadline_seconds) as workers:
        now = workers.submit(_analyze, store, image.file_key, image.sha256, options).result()
    differences = _changed(then, now, _MUST_AGREE) + _compare_findings(then.findings, now.findings)
    exact = then.findings == now.findings
    return Rerun(
        image_id=image.id,
        analysis_id=image.analysis_id,
        same=not differences,
        verdict="different" if differences else "identical" if exact else "the same but for rounding",
        differences=differences,
        changes=_changed(then, now, _MAY_EXPLAIN),
    )


def _recorded(image: StoredImage) -> Outcome:
    if image.purged_at:
        raise CannotRerunError(
            f"Image {image.id} was deleted on {image.purged_at:%Y-%m-%d}; its trace remains"
        )
    then = image.outcome
    if then is None or then.method is None:
        raise CannotRerunError(f"Image {image.id} has no finished analysis to compare with")
    if not image.is_current and then.status is not Status.ANALYZED:
        raise CannotRerunError(f"Image {image.id} has no result of its own: {then.reason}")
    return then


def _options_of(settings: Settings, image: StoredImage, then: Outcome) -> AnalysisOptions:
    """From the record, as the settings may have changed since."""
    today = analysis_options(settings, method=then.method, sender=image.sender)
    was_analyzed = then.status is Status.ANALYZED
    point = then.operating_point or today.operating_point
    return replace(
        today,
        kinds=frozenset(),
        operating_point=OperatingPoint(point) if point in list(OperatingPoint) else float(point),
        spacing_mm=then.spacing_mm[0] if then.spacing_mm else None,  # used only if the header has none
        image_kinds=frozenset(ImageKind) if was_analyzed else today.image_kinds,
        for_processing=was_analyzed or today.for_processing,
        other_classes=was_analyzed or today.other_classes,
    )


def _analyze(store: Store, key: str, sha256: str, options: AnalysisOptions) -> Outcome:
    from node.analysis.image import analyze_dicom  # in the worker alone

    return analyze_dicom(store.read(key, sha256), options).outcome


def _changed(then: Outcome, now: Outcome, names: tuple[str, ...]) -> list[str]:
    pairs = {name: (getattr(then, name), getattr(now, name)) for name in names}
    return [f"{name} was {old}, and is now {new}" for name, (old, new) in pairs.items() if old != new]


def _compare_findings(then: Findings | None, now: Findings | None) -> list[str]:
    if then is None or now is None:
        return []  # the status tells
    if len(then.marks) != len(now.marks):
        return [f"marks were {len(then.marks)}, and are now {len(now.marks)}"]
    old, new = asdict(then), asdict(now)
    return [f"{name}: not as recorded" for name in old if not _is_close(old[name], new[name])]


def _is_close(old: Any, new: Any) -> bool:
    if isinstance(old, dict):
        return all(_is_close(old[name], new[name]) for name in old)
    if isinstance(old, tuple) and isinstance(new, tuple):
        return len(old) == len(new) and all(map(_is_close, old, new))
    if isinstance(old, float) and isinstance(new, float):
        return math.isclose(old, new, abs_tol=TOLERANCE)
    return bool(old == new)
