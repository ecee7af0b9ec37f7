"""The node's log, on standard error. It names images and studies by their numbers, never by their patients."""

import logging
import threading
import time
import traceback


class _NoRepeats(logging.Filter):
    """A sender that retries through an outage would otherwise fill the disk with one warning."""

    def __init__(self) -> None:
        super().__init__()
        self._minute = 0
        self._seen: set[str] = set()

    def filter(self, record: logging.LogRecord) -> bool:
        if (minute := int(record.created // 60)) != self._minute:
            self._minute, self._seen = minute, set()
        is_new = (message := record.getMessage()) not in self._seen
        self._seen.add(message)
        return is_new or record.levelno < logging.WARNING


def start_logging(level: int = logging.INFO) -> logging.Logger:
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%SZ")
    threading.excepthook = _log_thread_error
    log = logging.getLogger("mammonode")
    log.setLevel(level)
    log.addFilter(_NoRepeats())
    return log


def _log_thread_error(failure: threading.ExceptHookArgs) -> None:
    place = "".join(traceback.format_tb(failure.exc_traceback))
    logging.getLogger("mammonode").error("A thread ended with %s\n%s", failure.exc_type.__name__, place)
