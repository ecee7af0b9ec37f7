"""Who may send, where results go, and the rules between the two."""

from enum import StrEnum
from ipaddress import ip_address
from typing import Annotated, Literal, Self

from pydantic import Field, HttpUrl, IPvAnyNetwork, field_validator, model_validator

from node.records import DEFAULT_KINDS, ImageKind, Priority, ResultKind
from node.settings.base import AeTitle, AnyCase, File, Given, Host, InOrder, OneOrMany, Port, Section, Tls
from pipeline.names import MethodName

ImageKinds = Annotated[frozenset[Annotated[ImageKind, AnyCase]], OneOrMany, InOrder, Field(min_length=1)]


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Sender(Section):
    ae_title: AeTitle
    address: Annotated[tuple[IPvAnyNetwork, ...], OneOrMany, Field(min_length=1)]
    spacing_mm: Annotated[float, Field(ge=0.02, lt=0.25)] | None = None
    image_kinds: ImageKinds | None = None  # in place of those under [analysis]
    for_processing: bool = False
    other_classes: bool | None = None
    may_change_patient: bool = False  # its corrections of a patient ID need no operator


class SegForm(StrEnum):
    VIEWER = "viewer"
    STRICT = "strict"


class Codes(StrEnum):
    SCT = "sct"
    SRT = "srt"


class Destination(Section):
    name: Annotated[str, Field(max_length=64), Given]
    results: Annotated[tuple[Annotated[ResultKind, AnyCase], ...], OneOrMany] = DEFAULT_KINDS
    seg_form: Annotated[SegForm, AnyCase] = SegForm.VIEWER
    codes: Annotated[Codes, AnyCase] = Codes.SCT
    timeout_seconds: Annotated[float, Field(gt=0, le=3600)] = 30
    tls: Tls | None = None
    applies_rejections: bool = False  # it hides what a rejection note names, so nobody has to
    # By C-STORE
    ae_title: AeTitle | None = None
    host: Host | None = None
    port: Port | None = None
    commitment: bool = False
    # By STOW-RS
    url: HttpUrl | None = None
    token_env: str | None = None
    token_file: File | None = None

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        dicom = {"ae_title": self.ae_title, "host": self.host, "port": self.port}
        has_token = self.token_env or self.token_file
        if self.url is None:
            if missing := [key for key, value in dicom.items() if value is None]:
                raise ValueError(f"{' and '.join(missing)} must be given, or else url for STOW-RS")
        elif any(dicom.values()) or self.commitment:
            raise ValueError("url is for STOW-RS; it does not go with ae_title, host, port or commitment")
        elif self.url.username or self.url.password:
            raise ValueError("url must not hold a password; use token_env or token_file")
        elif self.url.scheme == "http" and (self.tls or (has_token and not is_loopback(self.url.host or ""))):
            raise ValueError("url must start with https, or the token and the results travel in the clear")
        return self

    @property
    def kinds(self) -> frozenset[ResultKind]:
        strict = {ResultKind.SEG: ResultKind.SEG_STRICT, ResultKind.SEG_SRT: ResultKind.SEG_STRICT_SRT}
        kinds = [strict.get(kind, kind) if self.seg_form is SegForm.STRICT else kind for kind in self.results]
        return frozenset(kind.in_srt if self.codes is Codes.SRT else kind for kind in kinds)


class Rule(Section):
    """The first rule whose patterns all match decides. A pattern may hold `*` and `?`."""

    sender: str = "*"
    match: dict[str, str] = Field(default_factory=dict)  # DICOM keyword: pattern
    destinations: Annotated[tuple[str, ...], OneOrMany] | None = None  # all, unless given
    method: Annotated[MethodName, AnyCase] | None = None
    priority: Annotated[Literal["high", "normal", "low"], AnyCase] = "normal"

    @field_validator("match")
    @classmethod
    def _names_dicom_attributes(cls, patterns: dict[str, str]) -> dict[str, str]:
        from pydicom.datadict import dictionary_VR, tag_for_keyword  # slow, and few sites have such rules

        for keyword in patterns:
            if tag_for_keyword(keyword) is None or dictionary_VR(keyword) == "SQ":
                raise ValueError(
                    f"'{keyword}' is not the keyword of a plain DICOM attribute, like StationName"
                )
        return patterns

    @property
    def rank(self) -> Priority:
        return Priority[self.priority.upper()]
