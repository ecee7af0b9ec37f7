"""`mammonode correct`, `withdraw`, `recalls` and `erase`"""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from node.cli.lookup import Key, StudyNumber, WhichStudyError, find_studies, row_number
from node.cli.print_records import print_table
from node.cli.shared import Config, open_node, shell_actor
from node.terminal.text import printable

if TYPE_CHECKING:
    from node.operate.erase.erasure import Erasure

_STUDY_COLUMNS = "id patient_id names birth_dates accession_number objects"


def correct(
    keys: Key = None,
    study: StudyNumber = None,
    patient: Annotated[str | None, typer.Option(metavar="ID", help="The patient whose study it is.")] = None,
    image: Annotated[
        int | None, typer.Option(parser=row_number, metavar="N", help="Or one of her images, by its number.")
    ] = None,
    config: Config = None,
) -> None:
    """Say whose a held study is. With no choice it accepts a change of patient ID, or else lists the patients."""
    from node.audit.access_log import record_view
    from node.operate.holds import WhosePatientError, claimants_of, settle_hold
    from node.operate.requests import NothingToDoError

    settings, database = open_node(config)
    (study_id, _), *more = find_studies(database, keys, study)
    if more:
        raise WhichStudyError("Name one study at a time")
    record_view(database, shell_actor(), study_id)
    with database.read() as connection:
        if claimants := claimants_of(connection, study_id):
            print_table(claimants, "image_id patient_id issuer name birth_date accession_number views")
    try:
        done = settle_hold(
            settings, database, study_id, actor=shell_actor(), image_id=image, patient_id=patient
        )
    except (NothingToDoError, WhosePatientError) as error:
        hint = ", with --image" if isinstance(error, WhosePatientError) else ""
        print(f"Study {study_id}: nothing was done. {error}{hint}.", file=sys.stderr)
        raise typer.Exit(1) from None
    print(f"Study {study_id}: {done}")


def withdraw(
    keys: Key = None,
    study: StudyNumber = None,
    reason: Annotated[str, typer.Option(help="For the audit log; it is not sent.")] = "",
    undo: Annotated[
        bool, typer.Option("--undo", help="Analyze the study again, and send new results.")
    ] = False,
    config: Config = None,
) -> None:
    """Recall a study's results from every destination, and send no more."""
    from node.operate.requests import NothingToDoError
    from node.operate.withdrawal import reinstate_study, withdraw_study

    settings, database = open_node(config)
    idle = False
    for study_id, _ in find_studies(database, keys, study):
        try:
            if undo:
                done = reinstate_study(settings, database, study_id, actor=shell_actor())
            else:
                done = withdraw_study(database, study_id, actor=shell_actor(), reason=reason)
            print(f"Study {study_id}: {done}")
        except NothingToDoError as error:
            idle = True
            print(f"Study {study_id}: nothing was done. {error}.", file=sys.stderr)
    raise typer.Exit(1 if idle else 0)


def recalls(
    removed: Annotated[
        list[int] | None,
        typer.Option(parser=row_number, metavar="N", help="Take this one off the list; may be repeated."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="One JSON line for each.")] = False,
    config: Config = None,
) -> None:
    """List the recalled results that somebody must delete at a destination."""
    from node.audit.attention import removals
    from node.audit.export import as_json_lines
    from node.operate.withdrawal import confirm_removed

    settings, database = open_node(config)
    if removed:
        print(confirm_removed(settings, database, removed, actor=shell_actor()))
        return
    with database.read() as connection:
        found = removals(connection, settings)
    if as_json:
        sys.stdout.writelines(as_json_lines(found))
    else:
        print_table(found, "id destination study_id accession_number kind recall_kind series_uid")


def erase(
    patient: Annotated[str, typer.Option(metavar="ID", help="The patient's ID, exactly.")],
    issuer: Annotated[str | None, typer.Option(help="Its issuer, if several have given out this ID.")] = None,
    image: Annotated[
        int | None,
        typer.Option(
            parser=row_number, metavar="N", help="One of her images, if several women have this ID."
        ),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    config: Config = None,
) -> None:
    """Remove one patient from the files, the database and the log's details, for good."""
    from node.audit.criteria import as_meant
    from node.audit.wording import counted
    from node.operate.erase.erasure import AlreadyErasedError, erase_patient, preview_erasure
    from node.operate.erase.patient import SharedIdError
    from node.state.store.opening import open_store

    settings, database = open_node(config)
    her = (settings, database, open_store(settings), as_meant(patient), issuer)
    try:
        _print_erasure(preview_erasure(*her, actor=shell_actor(), image_id=image))
    except AlreadyErasedError as error:
        print(f"{error}.")
        return
    except SharedIdError as error:
        print_table(error.namesakes, "image_id names birth_dates study_ids")
        print(f"Nothing was erased. {error}, with --image.", file=sys.stderr)
        raise typer.Exit(1) from None
    if not yes and not (sys.stdin.isatty() and typer.confirm("Erase all this? It cannot be undone")):
        print("Nothing was erased. --yes erases without asking.", file=sys.stderr)
        raise typer.Exit(1)
    done = erase_patient(*her, actor=shell_actor(), image_id=image)
    what = f"{counted(done.objects, 'object')} and {counted(done.results, 'result')}"
    print(f"Erased {what}. The log records it, without naming her.")


def _print_erasure(erasure: "Erasure") -> None:
    print("This removes:\n")
    print_table(erasure.studies, _STUDY_COLUMNS, indent="  ")
    print()
    print_table([erasure], "objects results files decisions events", indent="  ")
    if erasure.unsent:
        print(f"\nResults and rejection notes that wait, and will never be sent: {erasure.unsent}.")
    if erasure.to_remove:
        print(f"\nRecalled results that leave the list of `mammonode recalls`: {erasure.to_remove}.")
    if erasure.staying:
        print("\nThis stays, as it is on record as somebody else's. If it is hers, erase that ID too:\n")
        print_table(erasure.staying, f"{_STUDY_COLUMNS} why", indent="  ")
    print("\nIt cannot reach:")
    for place in erasure.out_of_reach:
        print(printable(f"  - {place}."))
    print()


COMMANDS = (correct, withdraw, recalls, erase)
