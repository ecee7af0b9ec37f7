"""`mammonode retry`, `resend`, `reanalyze` and `cancel`"""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from node.cli.lookup import Key, StudyNumber, WhichStudyError, find_studies
from node.cli.shared import Config, open_node, shell_actor
from node.records import Action
from node.terminal.text import printable

if TYPE_CHECKING:
    from node.state.database.base import Database

_HELP = {
    Action.RETRY: "Try a study's failed images and waiting results again, now.",
    Action.RESEND: "Send a study's latest results again, byte for byte, or a period's for the first time.",
    Action.REANALYZE: "Analyze a study again; a new report cites the old one.",
    Action.CANCEL: "Give up a study's waiting images and results.",
}


def _command(action: Action) -> Callable[..., None]:
    def command(
        keys: Key = None,
        study: StudyNumber = None,
        destination: Annotated[
            str | None, typer.Option(help="Only the results for this destination.")
        ] = None,
        everywhere: Annotated[
            bool,
            typer.Option(
                "--all", help="Every study that has any.", hidden=action not in (Action.RETRY, Action.CANCEL)
            ),
        ] = False,
        since: Annotated[
            str,
            typer.Option(
                metavar="DATE",
                help="In place of a study: all that was never sent of those received from this month, day or time on.",
                hidden=action is not Action.RESEND,
            ),
        ] = "",
        until: Annotated[
            str,
            typer.Option(
                metavar="DATE",
                help="Up to and including this month or day.",
                hidden=action is not Action.RESEND,
            ),
        ] = "",
        config: Config = None,
    ) -> None:
        from node.audit.period import Period
        from node.operate.actions import act
        from node.operate.requests import NothingToDoError
        from node.operate.sending import send_period

        settings, database = open_node(config)
        if since or until:
            if keys or study or everywhere or action is not Action.RESEND:
                raise WhichStudyError("--since and --until go with resend, and in place of a study")
            period = Period.parse(since, until)
            print(
                send_period(settings, database, period, destination=destination, actor=shell_actor()).message
            )
            return
        if everywhere and (keys or study or action not in (Action.RETRY, Action.CANCEL)):
            raise WhichStudyError("--all goes with retry and cancel, and in place of a study")
        targets = _stuck(database, action, destination) if everywhere else find_studies(database, keys, study)
        idle = not targets
        if idle:
            print("No study has anything for this to act on.")
        for study_id, image_id in targets:
            scope = {"study_id": study_id, "image_id": image_id, "destination": destination}
            try:
                print(f"Study {study_id}: {act(settings, database, action, actor=shell_actor(), **scope)}")  # type: ignore[arg-type]
            except NothingToDoError as error:
                idle = True
                print(printable(f"Study {study_id}: nothing was done. {error}."), file=sys.stderr)
        raise typer.Exit(1 if idle and not everywhere else 0)

    command.__name__, command.__doc__ = str(action), _HELP[action]
    return command


def _stuck(database: "Database", action: Action, destination: str | None) -> list[tuple[int, int | None]]:
    from sqlalchemy import select

    from node.audit.outcomes import IS_REPLACED
    from node.records import Status
    from node.state.database.states import OPEN, OUTSTANDING
    from node.state.database.tables import deliveries, images, jobs, results

    unsent = select(results.c.study_id).join(deliveries).where(deliveries.c.status.in_(OUTSTANDING))
    states = OPEN if action is Action.CANCEL else [Status.FAILED]
    unfinished = (
        select(images.c.study_id).join(jobs).where(jobs.c.status.in_(states), images.c.purged_at.is_(None))
    )
    if action is Action.RETRY:
        unfinished = unfinished.where(~IS_REPLACED)
    query = unsent.where(deliveries.c.destination == destination) if destination else unsent.union(unfinished)
    with database.read() as connection:
        return [(study_id, None) for study_id in sorted(set(connection.scalars(query)))]


COMMANDS = tuple(map(_command, Action))
