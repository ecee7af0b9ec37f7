"""Who may do what."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    ADMINISTRATOR = "administrator"
    READER = "reader"
    AUDITOR = "auditor"
    SENDER = "sender"  # for tokens alone
    MONITOR = "monitor"  # likewise


class Right(StrEnum):
    VIEW = "view"  # the overview, studies, images and results
    DECIDE = "decide"  # on marks, and export the decisions
    AUDIT = "audit"  # the log, reconciliation, exports and re-runs
    OPERATE = "operate"  # retry, resend, re-analyze and cancel
    SEND = "send"  # upload and STOW-RS
    MANAGE = "manage"  # users and tokens
    MONITOR = "monitor"  # the metrics, from another machine


RIGHTS = {
    Role.ADMINISTRATOR: frozenset(Right),
    Role.READER: frozenset({Right.VIEW, Right.DECIDE, Right.MONITOR}),
    Role.AUDITOR: frozenset({Right.VIEW, Right.AUDIT, Right.MONITOR}),
    Role.SENDER: frozenset({Right.SEND}),
    Role.MONITOR: frozenset({Right.MONITOR}),
}
USER_ROLES = (Role.ADMINISTRATOR, Role.READER, Role.AUDITOR)


@dataclass(frozen=True, kw_only=True)
class Caller:
    name: str
    role: Role
    is_token: bool = False

    @property
    def actor(self) -> str:
        return f"{'token' if self.is_token else 'user'}:{self.name}"

    def may(self, right: Right) -> bool:
        return right in RIGHTS[self.role]
