"""A stand-in for the analysis that a worker process can import: the file's name says what goes wrong."""

import os
import signal
import time

from node.analysis.outcome import Outcome
from node.batch.analyze.records import FileResult
from node.records import Status


def crash_or_hang(file, task):
    if file.name == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if file.name == "hang":
        time.sleep(600)
    return FileResult(file=file, outcome=Outcome(status=Status.SKIPPED, reason="fine"))
