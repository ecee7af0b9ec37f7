"""What a worker runs: files and options in, files and an outcome out. It sees no database."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

from node import VERSION
from node.analysis.outcome import Outcome
from node.analysis.results.classes import Report
from node.dicom.deflate import deflated
from node.records import AnalysisOptions, NoteKind, Reason, ReasonKind, ResultKind, ResultObject, Status
from node.state.store.base import DamagedFileError, Store, StoredFile, new_key
from node.workers.base import OtherBuildError
from pipeline.methods import load_method


@dataclass(frozen=True, kw_only=True)
class StoredResult(StoredFile):
    kind: ResultKind | NoteKind
    sop_class_uid: str
    sop_instance_uid: str
    series_uid: str


@dataclass(frozen=True, kw_only=True)
class Finished:
    outcome: Outcome
    results: tuple[StoredResult, ...] = ()
    seconds: float | None = None

    @classmethod
    def without_analysis(cls, status: Status, reason: Reason) -> "Finished":
        outcome = Outcome(
            status=status, reason=reason.text, reason_kind=reason.kind, software_version=VERSION
        )
        return cls(outcome=outcome)


def analyze_stored(store: Store, file: StoredFile, options: AnalysisOptions, build: str) -> Finished:
    from node.analysis.image import analyze_dicom  # the dispatcher imports this module only to name its tasks

    if build != build_of(options):
        raise OtherBuildError("a worker has another version or model than the dispatcher")
    started = time.perf_counter()
    try:
        data = store.read(file.file_key, file.sha256)
    except DamagedFileError as error:
        return Finished.without_analysis(Status.FAILED, Reason(ReasonKind.DAMAGED_IN_STORE, str(error)))
    analysis = analyze_dicom(data, options)
    results = tuple(store_result(store, result) for result in analysis.results)
    return Finished(outcome=analysis.outcome, results=results, seconds=time.perf_counter() - started)


def write_stored_report(store: Store, report: Report) -> StoredResult:
    from node.analysis.results.study import write_report  # likewise

    return store_result(store, write_report(**vars(report)))


def store_result(store: Store, result: ResultObject) -> StoredResult:
    stored = store.put(new_key("results", f"{result.kind}-"), deflated(result.data))
    return StoredResult(
        **vars(stored), **{name: value for name, value in vars(result).items() if name != "data"}
    )


def build_of(options: AnalysisOptions) -> str:
    """Two processes with the same build give the same findings."""
    return f"{VERSION} {load_method(options.method, options.operating_point, options.models_dir).model_hash}"


def warm_up(options: Iterable[AnalysisOptions]) -> None:
    """Pays for imports and models before the first image waits for them."""
    import highdicom  # noqa: F401

    import node.analysis.image
    import node.analysis.results.study  # noqa: F401

    for each in options:
        for model in load_method(each.method, each.operating_point, each.models_dir).models.values():
            model.session  # noqa: B018
