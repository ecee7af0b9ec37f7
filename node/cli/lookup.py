"""Finds the studies that a command line names."""

from typing import TYPE_CHECKING, Annotated

import typer

from node.errors import NodeError

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from node.state.database.base import Database


def row_number(text: str) -> int:
    if not (text.isdecimal() and 0 < int(text) < 2**62):
        raise typer.BadParameter("give a number from 1 on")
    return int(text)


Key = Annotated[
    list[str] | None,
    typer.Argument(metavar="STUDY", help="Accession number, patient ID or UID.", show_default=False),
]
StudyNumber = Annotated[
    int | None,
    typer.Option(
        "--study", parser=row_number, metavar="N", help="A study's number, as logs and lists give it."
    ),
]


class WhichStudyError(NodeError):
    """No study is named, or the name fits none or several."""


def find_studies(
    database: "Database", keys: list[str] | None, number: int | None, *, several: bool = False
) -> list[tuple[int, int | None]]:
    """Study numbers, each with an image's if the key was that image's UID.

    Unless `several` allows it, a key that fits more than one study is refused.
    """
    from sqlalchemy import select

    from node.audit.criteria import as_meant, identified_by
    from node.state.database.rows import load_study
    from node.state.database.tables import images

    if not keys and not number:
        raise WhichStudyError("Name a study by its accession number, patient ID or UID, or with --study")
    with database.read() as connection:
        found: list[tuple[int, int | None]] = [(load_study(connection, number).id, None)] if number else []
        for place, key in enumerate(map(as_meant, keys or ()), 1):
            which = (
                "that" if len(keys or ()) == 1 else f"argument {place} as its"
            )  # a key may be a patient ID
            numbers = sorted(connection.scalars(identified_by(key))) if key else []
            if not numbers:
                raise WhichStudyError(f"No study has {which} accession number, patient ID or UID")
            if len(numbers) > 1 and not several:
                numbers = _standing_row(connection, numbers)
            if len(numbers) > 1 and not several:
                numbers = _standing_row(connection, _as_typed(connection, numbers, key))
            if len(numbers) > 1 and not several:
                listed = ", ".join(map(str, numbers[:20]))
                raise WhichStudyError(f"Studies {listed} all have {which} identifier; choose with --study")
            copies = select(images.c.id).where(images.c.sop_instance_uid == key)
            image = connection.scalar(copies.order_by(images.c.is_current.desc(), images.c.id))
            found += [(each, image) for each in numbers]
    return list(dict.fromkeys(found))


def _as_typed(connection: "Connection", numbers: list[int], key: str) -> list[int]:
    """Of identifiers that differ in their case alone, the one that was typed is meant."""
    from node.state.database.rows import load_study

    alike = (load_study(connection, number) for number in numbers)
    return [each.id for each in alike if key in (each.accession_number, each.patient_id)] or numbers


def _standing_row(connection: "Connection", numbers: list[int]) -> list[int]:
    """One study UID under several patient IDs is one study, and means the row that its images stand in."""
    from node.state.database.dossier import load_dossier

    dossier = load_dossier(connection, numbers[0])
    if not {study.id for study in dossier.studies}.issuperset(numbers):
        return numbers
    return [
        next(
            (view.study_id for view in dossier.views if view.stands and view.study_id in numbers), numbers[0]
        )
    ]


def find_mammograms(database: "Database", keys: list[str] | None, number: int | None) -> list[int]:
    from node.audit.contents import images_of, mammograms_among

    found = []
    for study_id, image_id in find_studies(database, keys, number):
        with database.read() as connection:
            shown = mammograms_among(images_of(connection, [study_id])[study_id])
        found += [image_id] if image_id else [image.id for image in shown if image.is_current]
    if not found:
        raise WhichStudyError("The study has no finished mammogram")
    return found
