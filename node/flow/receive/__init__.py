"""Writes the bytes as they came, syncs them, commits the job, and only then answers."""
