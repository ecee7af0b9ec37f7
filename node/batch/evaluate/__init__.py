"""Scores a method on labelled images."""
