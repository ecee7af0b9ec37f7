"""Applies the routing rules to one object."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from pydicom import Dataset
from pydicom.multival import MultiValue

from node.records import Priority
from node.settings.model import Settings
from node.settings.peers import Rule
from pipeline.names import MethodName


@dataclass(frozen=True, kw_only=True)
class Route:
    destinations: tuple[str, ...]
    method: MethodName | None
    priority: Priority
    allowed: tuple[str, ...] | None = None  # what a rule confines it to, which outlasts silent mode


def route(settings: Settings, sender: str, header: Dataset) -> Route:
    rule = next((rule for rule in settings.rules if _applies(rule, sender, header)), Rule())
    everywhere = tuple(destination.name for destination in settings.destinations)
    chosen = everywhere if rule.destinations is None else rule.destinations
    return Route(
        destinations=() if settings.silent else chosen,
        method=rule.method,
        priority=rule.rank,
        allowed=rule.destinations,
    )


def _applies(rule: Rule, sender: str, header: Dataset) -> bool:
    return _matches(sender, rule.sender) and all(
        any(_matches(value, pattern) for value in _values(header, keyword))
        for keyword, pattern in rule.match.items()
    )


def _matches(value: str, pattern: str) -> bool:
    return fnmatchcase(value.strip().casefold(), pattern.casefold().replace("[", "[[]"))


def _values(header: Dataset, keyword: str) -> list[str]:
    try:
        value = header.get(keyword)
    except Exception:  # pydicom parses a value when it is first asked for, and a broken one matches nothing
        return []
    return (
        [str(each) for each in value]
        if isinstance(value, MultiValue)
        else ["" if value is None else str(value)]
    )
