"""A step whose work is long and never urgent."""

from abc import abstractmethod
from collections.abc import Iterator

from node.flow.steps import Step


class Chore(Step):
    """Works in small pieces, so that a stop never waits for it. After an outage it starts over."""

    def __init__(self) -> None:
        super().__init__()
        self._pieces: Iterator[float] = iter(())

    @abstractmethod
    def pieces(self) -> Iterator[float]:
        """One whole round. Yields the seconds to pause after each piece."""

    def work(self) -> float:
        if (pause := next(self._pieces, None)) is None:
            self._pieces = self.pieces()
        return pause or 0
