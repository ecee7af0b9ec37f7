"""Whom the images under one study UID name, and which image's word counts for the study."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from node.analysis.labels import Labels, are_two_patients, changes, labels_in
from node.records import ReasonKind
from node.state.database.dossier import Dossier, View

_CONTESTING = (ReasonKind.OTHER_PATIENT, ReasonKind.CONFLICT)
_OF_THE_STUDY = ("issuer", "name", "birth_date", "accession_number")


def labels_of(view: View) -> Labels:
    return labels_in(view.header, is_purged=bool(view.purged_at))


def names_somebody(view: View) -> bool:
    """Not with a damaged header, nor as the stand-in for an erased view."""
    return view.reason_kind is not ReasonKind.ERASED and labels_of(view) != Labels()


def claims(dossier: Dossier) -> list[View]:
    """The images that have a say in whose study it is."""
    views = (view for view in dossier.views if view.is_current or view.reason_kind in _CONTESTING)
    return [view for view in views if not view.is_excluded and names_somebody(view)]


def is_disputed(dossier: Dossier) -> bool:
    named = {replace(labels_of(view), side="", view="") for view in claims(dossier)}
    return any(are_two_patients(*pair) for pair in combinations(named, 2))


def by_patient(views: Sequence[View]) -> list[list[View]]:
    """Groups in which no two images are two patients', in the order of their first arrival."""
    groups: list[list[View]] = []
    for view in views:
        group = next((each for each in groups if agrees(labels_of(view), each)), None)
        groups.append([view]) if group is None else group.append(view)
    return groups


def agrees(labels: Labels, views: Sequence[View]) -> bool:
    return not any(are_two_patients(labels, labels_of(view)) for view in views)


def spokesman(dossier: Dossier, among: Sequence[View]) -> View:
    """The image whose patient and study attributes the reports bear: the newest that lags behind no correction."""
    outdated: set[tuple[str, str]] = set()
    former: dict[str, Labels] = {}
    for view in dossier.views:
        if view.reason_kind not in (ReasonKind.DUPLICATE, ReasonKind.CONFLICT) and not view.is_excluded:
            labels = labels_of(view)
            old = former.get(view.sop_instance_uid, labels)
            for name in set(changes(old, labels)).intersection(_OF_THE_STUDY):
                outdated.add((name, getattr(old, name)))
                outdated.discard((name, getattr(labels, name)))
            former[view.sop_instance_uid] = labels

    def rank(view: View) -> tuple[int, int, int]:
        values = [(name, getattr(labels_of(view), name)) for name in _OF_THE_STUDY]
        return -len(outdated.intersection(values)), sum(bool(value) for _, value in values), view.id

    return max(among, key=rank)
