"""Keeps results with the right patient and breast: holds, corrections, rejection notes and recalls."""
