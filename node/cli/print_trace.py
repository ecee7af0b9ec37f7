"""A study's trace as text for a terminal."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from node.cli.print_records import as_cell, print_table
from node.terminal.text import printable

if TYPE_CHECKING:
    from node.audit.trace import AnalysisTrace, StudyTrace


def print_trace(trace: "StudyTrace") -> None:
    _print_block(
        f"Study {trace.id}",
        {"accession": trace.accession_number, "patient ID": trace.patient_id, "UID": trace.study_uid},
        *((note.level, note.text) for note in trace.standing),
        ("score", trace.score is not None and f"{trace.score:.2f}, to sort by; no probability of cancer"),
        *((f"lesion {each.number}", each.sentence) for each in trace.lesions),
    )
    for image in trace.images:
        _print_block(
            f"Image {image.id}, {image.name}: {image.state[1]}",
            {
                "UID": image.sop_instance_uid,
                "received": f"{as_cell(image.received_at)} from {image.sender}",
                "file SHA-256": image.sha256,
                "deleted": image.purged_at,
            },
            *(line for each in trace.analyses if each.image_id == image.id for line in _analysis_lines(each)),
        )
    for result in trace.results:
        _print_block(
            f"Result {result.id}, {result.kind}",
            {
                "UID": result.sop_instance_uid,
                "shows analyses": ", ".join(map(str, result.analysis_ids)),
                "file SHA-256": result.sha256,
                "deleted": result.purged_at,
                "recalled": result.recalled_at,
            },
            *(
                (
                    f"to {sent.destination}",
                    f"{sent.status}, {as_cell(sent.changed_at)}: {sent.answer or 'no answer'}",
                )
                for sent in result.deliveries
            ),
        )
    print("Timeline")
    print_table(trace.timeline, "at actor image_id summary", indent="  ")
    print()


def _analysis_lines(analysis: "AnalysisTrace") -> Iterable[tuple[str, Any]]:
    yield f"analysis {analysis.id}", f"{analysis.status}, {as_cell(analysis.finished_at)}"
    yield "  reason", analysis.reason
    yield "  software", analysis.software_version
    if analysis.method:
        yield "  method", f"{analysis.method}, {analysis.operating_point}, threshold {analysis.threshold}"
    yield "  model hash", analysis.model_hash
    yield "  pixel SHA-256", analysis.pixel_sha256
    if analysis.spacing_mm:
        yield "  spacing", "{:g} x {:g} mm, ".format(*analysis.spacing_mm) + str(analysis.spacing_source)
    yield from (("  note", note) for note in analysis.notes)


def _print_block(title: str, facts: dict[str, Any], *more: tuple[str, Any]) -> None:
    print(printable(title))
    for name, value in [*facts.items(), *more]:
        if value:
            print(f"  {printable(name):17} {as_cell(value)}")
    print()
