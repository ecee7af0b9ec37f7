"""Commands that work on files, with no database or socket: `analyze` and `evaluate`."""
