"""The `[web]` section."""

from typing import Annotated, Self

from pydantic import Field, HttpUrl, IPvAnyNetwork, model_validator

from node.settings.base import File, Given, Host, OneOrMany, Port, Section
from node.settings.peers import is_loopback


class Web(Section):
    enabled: bool = True
    host: Host = "127.0.0.1"
    port: Port = 8080
    url: HttpUrl | None = None  # what users type; its host is the one foreign Host header that is let in
    certificate: File | None = None
    key: File | None = None
    proxy: Annotated[tuple[IPvAnyNetwork, ...], OneOrMany] = ()  # where the proxy that ends TLS connects from
    idle_minutes: Annotated[float, Field(gt=0, le=720), Given] = 30

    @model_validator(mode="after")
    def _keeps_passwords_off_the_wire(self) -> Self:
        if bool(self.certificate) != bool(self.key):
            raise ValueError("certificate and key go together")
        is_exposed = self.enabled and not is_loopback(self.host)
        if is_exposed and not (self.certificate or self.proxy):
            raise ValueError(
                f"host {self.host} can be reached from other machines, so give certificate and key for TLS, "
                "or proxy, the address of a proxy that provides it"
            )
        if self.url is None:
            if is_exposed or self.proxy:
                raise ValueError('give url, the address that users type, such as "https://cad.example.org"')
        elif self.url.path != "/" or self.url.query or self.url.fragment or self.url.username:
            raise ValueError("url takes a scheme, a host and a port, and nothing after them")
        elif self.url.scheme == "http" and (self.certificate or not is_loopback(self.url.host or "")):
            raise ValueError("url must start with https")
        return self

    @property
    def address(self) -> str:
        if self.url:
            return str(self.url).rstrip("/")
        host = f"[{self.host.strip('[]')}]" if ":" in self.host else self.host
        return f"{'https' if self.certificate else 'http'}://{host}:{self.port}"
