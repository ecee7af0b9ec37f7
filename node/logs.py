"""The node's log, on standard error. It names images and studies by their numbers, never by their patients."""

import logging
import time
import warnings


def start_logging(level: int = logging.INFO) -> logging.Logger:
    logging.Formatter.converter = time.gmtime
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%SZ")
    # pydicom quotes the values that it finds odd, names included.
    logging.getLogger("pydicom").disabled = True
    warnings.filterwarnings("ignore", module="pydicom|pynetdicom")
    log = logging.getLogger("mammonode")
    log.setLevel(level)
    return log
