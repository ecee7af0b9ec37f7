"""What results say in words. All of it is ASCII, which every DICOM character set includes."""

from collections.abc import Sequence

from node import RESEARCH_USE, VERSION
from node.analysis.outcome import Outcome
from node.analysis.results.source import Source
from node.dicom.purpose import EQUIPMENT_NAME
from node.records import Status
from pipeline.records import Cluster

SCOPE = "Only calcification clusters are sought; masses are not."
CAUTION = f"{RESEARCH_USE} {SCOPE}"


def algorithm_name(outcome: Outcome) -> str:
    return f"{EQUIPMENT_NAME} {outcome.method or ''}".strip()


def algorithm_version(outcome: Outcome) -> str:
    version = outcome.software_version or VERSION
    if not outcome.model_hash:
        return version
    return f"{version}, model {outcome.model_hash}, operating point {outcome.operating_point}"


def cluster_count(count: int) -> str:
    return {0: "no cluster", 1: "1 cluster"}.get(count, f"{count} clusters")


def describe_cluster(number: int, cluster: Cluster) -> str:
    specks = len(cluster.calcifications)
    return f"Cluster {number}: {specks} calcifications, {cluster.extent_mm:.1f} mm, score {cluster.score:.2f}"


def why_not_analyzed(outcome: Outcome) -> str:
    verdict = "Not analyzed (failed)" if outcome.status == Status.FAILED else "Not analyzed"
    return plain(f"{verdict}: {outcome.reason or 'no reason was recorded'}")


def describe_image(source: Source) -> list[str]:
    """The verdict, then a line for each cluster and for each note."""
    if source.findings is None:
        return [f"{source.label}: {why_not_analyzed(source.outcome)}"]
    return [
        f"{source.label}: analyzed, {cluster_count(len(source.marks))} marked",
        *(f"{source.label} {describe_cluster(number, each)}" for number, each in enumerate(source.marks, 1)),
        *(f"{source.label} note: {plain(note)}" for note in source.outcome.notes),
    ]


def describe(sources: Sequence[Source]) -> str:
    return "\r\n".join([*(line for source in sources for line in describe_image(source)), CAUTION])


def headline(sources: Sequence[Source]) -> str:
    """Short enough for a series list. It never says "no cluster" if an image went unanalyzed."""
    marks = sum(len(source.marks) for source in sources)
    missed = sum(source.findings is None for source in sources)
    parts = [cluster_count(marks)] if marks or not missed else []
    return ", ".join(parts + ([f"{missed} not analyzed"] if missed else []))


def plain(text: str) -> str:
    return "".join(each if " " <= each <= "~" and each != "\\" else "?" for each in " ".join(text.split()))
