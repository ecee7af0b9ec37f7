"""The `[retention]` section."""

from node.settings.base import Section


class Retention(Section):
    pass
