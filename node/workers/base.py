"""The Executor that analysis runs behind, on one machine or many."""

from abc import ABC, abstractmethod
from concurrent.futures import Executor

from node.errors import NodeError


class WorkersUnavailableError(NodeError):
    """The task was lost through no fault of its own, and is simply run again."""


class OtherBuildError(WorkersUnavailableError):
    """The worker has another version or model than the dispatcher, and so must not take the task."""


class TaskCrashedError(NodeError):
    """The process that ran this task died, or was ended at the deadline."""


class Workers(Executor, ABC):
    """A future ends with the task's own result or error, or with one of the two errors above."""

    @property
    @abstractmethod
    def slots(self) -> int:
        """How many tasks can run at this moment."""
