"""The `[cluster]` section."""

from node.settings.base import Section


class Cluster(Section):
    pass
