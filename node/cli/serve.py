"""`mammonode serve`"""

import gc
import signal
import sys

import typer

from node.cli.shared import Config


def serve(config: Config = None) -> None:
    """Run the node: receive mammograms, analyze them and deliver the results."""
    from node.flow.steps import Shutdown
    from node.service.run import run_node
    from node.settings.file import load_settings
    from node.terminal.logs import start_logging

    settings = load_settings(config)
    log = start_logging()
    shutdown = Shutdown()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: shutdown.requested.set())
    with run_node(settings, shutdown):
        gc.freeze()  # or each full collection would stall the receiver to scan the loaded libraries
        sys.setswitchinterval(0.0005)  # by default another thread keeps the receiver waiting for 5 ms
        shutdown.requested.wait()
        log.info("Stopping; the work in hand is finished first")
    raise typer.Exit(1 if shutdown.failed else 0)
