"""Sets the node's clock, in this process."""

from datetime import datetime

from node.state.database import transaction


def set_clock(monkeypatch, ahead):
    class Shifted(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + ahead

    monkeypatch.setattr(transaction, "datetime", Shifted)
