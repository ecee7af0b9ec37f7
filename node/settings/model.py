"""The settings as a whole."""

import os
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, SecretStr, ValidationInfo, field_validator, model_validator

from node.records import DEFAULT_IMAGE_KINDS, DEFAULT_KINDS, ResultKind
from node.settings.base import (
    AeTitle,
    AnyCase,
    Folder,
    Given,
    Host,
    InOrder,
    OneOrMany,
    Port,
    Section,
    Tls,
    did_you_mean,
)
from node.settings.cluster import S3, Cluster
from node.settings.peers import Destination, ImageKinds, Rule, Sender, is_loopback
from node.settings.retention import Retention
from node.settings.web import Web
from pipeline.names import DEFAULT_METHOD, DEFAULT_OPERATING_POINT, MethodName, OperatingPoint


class NodeRole(StrEnum):
    RECEIVE = "receive"
    DISPATCH = "dispatch"  # analysis, reports and delivery; one node at a time is active


class Dicom(Section):
    ae_title: AeTitle = "MAMMONODE"
    host: Host = "127.0.0.1"
    port: Port = 11112
    tls: Tls | None = None
    max_associations: Annotated[int, Field(ge=1, le=256), Given] = 128
    max_object_mb: Annotated[int, Field(ge=1), Given] = 4096
    timeout_seconds: Annotated[float, Field(gt=0, le=3600), Given] = 60


class Study(Section):
    quiet_seconds: Annotated[float, Field(ge=0, le=86400), Given] = 120


class Analysis(Section):
    method: Annotated[MethodName, AnyCase] = DEFAULT_METHOD
    operating_point: Annotated[OperatingPoint, AnyCase] = DEFAULT_OPERATING_POINT
    threshold: Annotated[float, Field(gt=0, le=1), Given] | None = None  # in place of the operating point
    image_kinds: ImageKinds = DEFAULT_IMAGE_KINDS
    models_dir: Folder | None = None
    workers: Annotated[int, Field(ge=1, le=256), Given] = min(os.cpu_count() or 1, 4)
    deadline_seconds: Annotated[float, Field(gt=0, le=86400), Given] = 120

    def point_for(self, method: MethodName) -> OperatingPoint | float:
        """Each method has its own scale of scores, so a number holds for `method` alone."""
        return self.threshold if self.threshold and method is self.method else self.operating_point


class Settings(Section):
    data_dir: Folder = Field(default=Path("mammonode-data"), validate_default=True)
    database: SecretStr | None = None
    store: str | None = None  # a folder or s3://bucket/prefix that several machines share
    silent: bool = False
    roles: Annotated[frozenset[Annotated[NodeRole, AnyCase]], OneOrMany, InOrder] = frozenset(NodeRole)
    dicom: Dicom = Field(default_factory=Dicom)
    web: Web = Field(default_factory=Web)
    study: Study = Field(default_factory=Study)
    analysis: Analysis = Field(default_factory=Analysis)
    retention: Retention = Field(default_factory=Retention)
    cluster: Cluster | None = None
    s3: S3 | None = None
    senders: Annotated[tuple[Sender, ...], OneOrMany] = ()
    destinations: Annotated[tuple[Destination, ...], OneOrMany] = ()
    rules: Annotated[tuple[Rule, ...], OneOrMany] = ()

    @field_validator("database")
    @classmethod
    def _is_postgres(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(
            ("postgresql://", "postgres://", "postgresql+psycopg://")
        ):
            raise ValueError("must start with postgresql://; leave it out for SQLite")
        return url

    @field_validator("store")
    @classmethod
    def _is_folder_or_bucket(cls, store: str | None, info: ValidationInfo) -> str | None:
        if store is None or store.startswith("s3://"):
            return store
        if not store or "://" in store:
            raise ValueError("must be a folder or s3://bucket/prefix")
        return str(((info.context or {}).get("folder", Path()) / Path(store).expanduser()).absolute())

    @model_validator(mode="after")
    def _lets_no_stranger_in(self) -> Self:
        if not self.senders and not is_loopback(self.dicom.host):
            raise ValueError(
                f"dicom.host: {self.dicom.host} can be reached from other machines, so list the allowed senders, "
                "each as [[senders]] with ae_title and address"
            )
        titles = {sender.ae_title for sender in self.senders}
        for destination in self.destinations:
            if destination.commitment and titles and destination.ae_title not in titles:
                raise ValueError(
                    f"senders: add {destination.ae_title}, which calls back to confirm commitment"
                )
        return self

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        names = [destination.name for destination in self.destinations]
        if len(set(names)) < len(names):
            raise ValueError("destinations: two have the same name")
        for number, rule in enumerate(self.rules, 1):
            for name in set(rule.destinations or ()) - set(names):
                raise ValueError(
                    f"rules[{number}].destinations: none is named '{name}'; {did_you_mean(name, names)}"
                )
        return self

    @property
    def methods(self) -> frozenset[MethodName]:
        return frozenset({self.analysis.method, *(rule.method for rule in self.rules if rule.method)})

    def destinations_named(self, names: Iterable[str]) -> list[Destination]:
        wanted = set(names)
        return [destination for destination in self.destinations if destination.name in wanted]

    def kinds_for(self, names: Iterable[str]) -> frozenset[ResultKind]:
        """What to write for these destinations. With none, results are still made and kept."""
        destinations = self.destinations_named(names) or self.destinations
        return frozenset(kind for each in destinations for kind in each.kinds) or frozenset(DEFAULT_KINDS)
