"""DICOM in, findings and result objects out. No database, no socket."""
