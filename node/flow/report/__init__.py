"""Writes a study's reports once it is complete."""
