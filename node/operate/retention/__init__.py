"""Deletes files: those of finished work, and those that interrupted work left behind."""
