"""Arrays in, findings out. Knows no DICOM, SQL or socket."""
