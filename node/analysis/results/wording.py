"""What results say in words. All of it is ASCII, which every DICOM character set includes."""

from collections.abc import Mapping, Sequence

from node import RESEARCH_USE, VERSION
from node.analysis.outcome import Outcome
from node.analysis.results.source import Source, Study
from node.dicom.purpose import EQUIPMENT_NAME
from node.records import Status
from pipeline.location.records import Lesion
from pipeline.records import Cluster, Findings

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


def lesion_name(lesion: Lesion) -> str:
    return f"Lesion {lesion.number}"


def describe_lesion(study: Study, lesion: Lesion) -> str:
    return f"{lesion_name(lesion)}: {study.findings.sentence(lesion)}"


def why_not_analyzed(outcome: Outcome) -> str:
    verdict = "Not analyzed (failed)" if outcome.status == Status.FAILED else "Not analyzed"
    return plain(f"{verdict}: {outcome.reason or 'no reason was recorded'}")


def verdict(findings: Findings) -> str:
    extent = "only partly searched" if findings.unsearched else "analyzed"
    return f"{extent}, {cluster_count(len(findings.marks))} marked"


def notes_on(findings: Findings, notes: Sequence[str]) -> list[str]:
    """What could not be searched comes first, whatever an outcome's `notes` hold."""
    first = [findings.unsearched.sentence] if findings.unsearched else []
    return list(dict.fromkeys(map(plain, [*first, *notes])))


def describe_image(source: Source, lesions: Mapping[int, Lesion | None] | None = None) -> list[str]:
    """The verdict, then a line for each mark and for each note. `lesions` are those of the marks, by place."""
    findings = source.findings
    if findings is None:
        return [f"{source.name}: {why_not_analyzed(source.outcome)}"]
    lines = [f"{source.name}: {verdict(findings)}"]
    for place, cluster in enumerate(findings.marks):
        lesion = lesions and lesions[place]
        part_of = f" (lesion {lesion.number})" if lesion else ""
        lines.append(f"{source.name} {describe_cluster(place + 1, cluster)}{part_of}")
    notes = notes_on(findings, source.outcome.notes)
    return [*lines, *(f"{source.name} note: {note}" for note in notes)]


def describe_study(study: Study) -> str:
    lines = [describe_lesion(study, lesion) for lesion in study.lesions]
    for image, source in enumerate(study.sources):
        lesions = {place: study.findings.lesion_of(image, place) for place in range(len(source.marks))}
        lines += describe_image(source, lesions)
    return as_text(lines)


def as_text(lines: Sequence[str]) -> str:
    return "\r\n".join([*lines, CAUTION])


def headline(study: Study) -> str:
    """Short enough for a series list. A lesion counts once, and "no cluster" means that all was searched."""
    missed = sum(source.findings is None for source in study.sources)
    partly = sum(source.unsearched is not None for source in study.sources)
    parts = [cluster_count(len(study.lesions))] if study.lesions or not (missed or partly) else []
    if missed and partly:
        parts.append(f"{missed + partly} incomplete")
    elif missed or partly:
        parts.append(f"{missed} not analyzed" if missed else f"{partly} partly searched")
    return ", ".join(parts)


def plain(text: str) -> str:
    return "".join(each if " " <= each <= "~" and each != "\\" else "?" for each in " ".join(text.split()))
