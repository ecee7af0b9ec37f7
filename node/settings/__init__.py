"""The settings file: one immutable object, checked once and passed in."""
