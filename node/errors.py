"""The base of every error whose message is meant for a user."""


class NodeError(Exception):
    """Says what is wrong and how to mend it. Never holds a patient's name or ID."""
