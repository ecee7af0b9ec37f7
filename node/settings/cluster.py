"""The `[cluster]` and `[s3]` sections."""

from importlib.util import find_spec
from typing import Annotated

from pydantic import AfterValidator, HttpUrl, field_validator

from node.settings.base import File, Given, Host, Port, Section, SettingsError, Tls


def _one_address(host: str) -> str:
    """Given a wildcard, Dask would look for its own address by the route to a public one."""
    if not host.strip("[]0.:*"):
        raise ValueError("give one name or address that the other machines can reach, not all of them")
    return host.strip("[]")


OneHost = Annotated[Host, AfterValidator(_one_address)]


class Cluster(Section):
    """With this section, analysis runs on `mammonode worker` processes and not in the node."""

    scheduler_host: OneHost = "127.0.0.1"
    scheduler_port: Port = 8786
    worker_host: OneHost | None = None  # this machine's address toward the scheduler, unless given
    worker_port: Port | None = None  # any free one, unless given
    tls: Tls  # never optional: whoever reaches the scheduler can run code on every worker


class S3(Section):
    """The server behind `store = "s3://bucket/prefix"`. A file wins over an environment variable."""

    endpoint: HttpUrl
    region: Annotated[str, Given] = "us-east-1"
    ca: File | None = None
    access_key_env: Annotated[str, Given] = "AWS_ACCESS_KEY_ID"
    secret_key_env: Annotated[str, Given] = "AWS_SECRET_ACCESS_KEY"
    access_key_file: File | None = None
    secret_key_file: File | None = None

    @field_validator("endpoint")
    @classmethod
    def _holds_no_secret(cls, endpoint: HttpUrl) -> HttpUrl:
        if endpoint.username or endpoint.password:
            raise ValueError("must not hold a key; use secret_key_env or secret_key_file")
        return endpoint


def require_cluster_extra(package: str) -> None:
    if find_spec(package) is None:
        raise SettingsError(f"These settings need {package}; install mammonode with its extra: '.[cluster]'")
