"""The base of every error whose message is meant for a user, and those that several parts raise."""


class NodeError(Exception):
    """Says what is wrong and how to mend it. Never holds a patient's name or ID."""


class NotOnRecordError(NodeError):
    """There is no such study, image or result."""
