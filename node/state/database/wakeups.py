"""Wakes the step that has new work, so that none has to poll."""

import threading
from collections.abc import Iterable
from enum import StrEnum


class Topic(StrEnum):
    JOBS = "j"
    REPORTS = "r"
    DELIVERIES = "d"
    RETRY_NOW = "n"  # an operator asks couriers to cut their pause short


class Wakeups:
    """Wakes the steps in this process that subscribed to a topic."""

    def __init__(self) -> None:
        self._subscribers: list[tuple[Topic, threading.Event]] = []

    def subscribe(self, topic: Topic, event: threading.Event) -> None:
        self._subscribers.append((topic, event))

    def wake(self, topics: Iterable[str]) -> None:
        wanted = set(topics)
        for topic, event in self._subscribers:
            if topic in wanted:
                event.set()
