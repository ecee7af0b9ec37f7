"""Reads headers and pixels as senders really write them, and encodes datasets."""

import logging
import warnings

from pydicom import charset, config

# pydicom quotes the values that it dislikes, names and IDs among them. What matters is checked here instead.
config.settings.reading_validation_mode = config.IGNORE
config.settings.writing_validation_mode = config.RAISE  # `encoding` checks each value that we write
warnings.filterwarnings("ignore", module="pydicom")
logging.getLogger("pydicom").disabled = True

charset.python_encoding.setdefault("ISO_IR 203", "iso8859_15")  # Latin 9 is newer than its table
