"""Removes one patient from the files, the rows and the log's details."""
