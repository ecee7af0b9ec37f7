"""DICOM in, findings and that image's result objects out. No database, no socket."""
