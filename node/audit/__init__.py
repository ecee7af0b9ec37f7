"""The hash-chained log, and the questions that it answers."""
