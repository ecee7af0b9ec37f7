"""Wakes the step that has new work, so that none has to poll."""

import threading
from collections.abc import Iterable
from enum import StrEnum


class Topic(StrEnum):
    JOBS = "j"
    REPORTS = "r"
    DELIVERIES = "d"
    RETRY_NOW = "n"  # an operator asks couriers to cut their pause short


class Bell:
    """Passes rings on to the steps in this process."""

    def __init__(self) -> None:
        self._listeners: list[tuple[Topic, threading.Event]] = []

    def listen(self, topic: Topic, event: threading.Event) -> None:
        self._listeners.append((topic, event))

    def ring(self, topics: Iterable[str]) -> None:
        rung = set(topics)
        for topic, event in self._listeners:
            if topic in rung:
                event.set()
