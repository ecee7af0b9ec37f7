"""The `[web]` section."""

from node.settings.base import Host, Port, Section


class Web(Section):
    enabled: bool = True
    host: Host = "127.0.0.1"
    port: Port = 8080
