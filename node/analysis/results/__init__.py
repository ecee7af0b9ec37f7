"""Writes findings as DICOM objects. No database, no socket."""
