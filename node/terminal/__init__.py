"""What goes to standard output and error: the log, progress and tables."""
