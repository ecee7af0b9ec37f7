"""Chooses the images to score, and accounts for every image and label that is left out."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from node.batch.analyze.inputs import IMAGE_SUFFIXES, files_below, header_of
from node.batch.evaluate.labels import LabelledImage, LabelOptions, LabelsError, images_in_split, read_all
from node.batch.evaluate.labels.collector import LabelCollector
from node.batch.evaluate.labels.names import entries_of, stem_of
from node.batch.evaluate.labels.records import PICTURE_SUFFIXES
from node.dicom.purpose import why_not_a_mammogram
from node.dicom.values import words

_NAMES_SHOWN = 3
_TAKEN_AS = {"clear": {"calcifications": "none"}, "benign": {"birads": "2"}}


@dataclass(frozen=True)
class Selection:
    images: list[LabelledImage]
    notes: list[str]


def select_images(
    path: Path,
    options: LabelOptions,
    *,
    split: str | None = None,
    unlabelled: str | None = None,  # a key of `_TAKEN_AS`
    out: Path | None = None,
) -> Selection:
    collector = read_all(path, options)
    entries = [entry for _, entry in collector.entries]
    images, notes = images_in_split(path, entries, split), []
    if collector.other_findings:
        counts = ", ".join(f"{name} ({count})" for name, count in collector.other_findings.most_common(10))
        notes.append(f"Findings that are no clusters, and are not scored: {counts}.")
    if split and (unsplit := [entry.file for entry in entries if entry.split is None]):
        notes.append(f"Images that are left out, as they are in no split: {some_of(unsplit)}.")
    if missing := [image.file for image in images if not os.path.lexists(image.path)]:
        notes.append(f"Images that are not there: {some_of(missing)}. --images names their folder.")

    folder = options.images or (path if path.is_dir() else None)
    unlisted = list(_unlisted(collector, folder, out))
    if unlisted and folder and not split:
        if missing and unlabelled:
            raise LabelsError(
                f"The labels name images that are not in {folder}: {some_of(missing)}. They may be there "
                f"under other names, so the images without labels cannot be taken as {unlabelled}"
            )
        more, copies = _as_images(unlisted, folder, images, options)
        images += more
        if copies:
            notes.append(f"Files that are left out, as they have a listed image's UID: {some_of(copies)}.")
    elif unlisted:
        remedy = "They are in no split." if split else "Name their folder with --images to take them in."
        names = [os.path.relpath(each, folder or path.parent) for each in unlisted]
        notes.append(f"Images that are left out, as the labels do not list them: {some_of(names)}. {remedy}")

    if unlabelled and (taken := [image.file for image in images if image.is_unlabelled]):
        update = _TAKEN_AS[unlabelled]
        images = [image.model_copy(update=update) if image.is_unlabelled else image for image in images]
        notes.append(f"Images without labels that are taken as {unlabelled}: {some_of(taken)}.")
    return Selection(images, notes)


def some_of(names: Sequence[str]) -> str:
    """How many, and the first few."""
    return f"{len(names)} ({', '.join(names[:_NAMES_SHOWN])}{', ...' * (len(names) > _NAMES_SHOWN)})"


def _unlisted(collector: LabelCollector, folder: Path | None, out: Path | None) -> Iterator[Path]:
    """In the images' folder or, if none is named, beside the images that the labels list."""
    listed = [entry.path for _, entry in collector.entries]
    if folder:
        candidates = list(files_below(folder, but=out))
    else:
        folders = dict.fromkeys(path.parent for path in listed)
        candidates = [each / name for each in folders for name in entries_of(each) if name[0] != "."]
    # Without the extension, as a picture beside its DICOM file is the same image.
    real = cache(os.path.realpath)
    known = {(real(path.parent), stem_of(path.name)) for path in (*listed, *collector.masks)}
    for path in candidates:
        if (real(path.parent), stem_of(path.name)) not in known and _is_mammogram(path):
            yield path


def _is_mammogram(path: Path) -> bool:
    """Or it is named like one, and its analysis will say what is wrong with it."""
    header = header_of(path)
    return why_not_a_mammogram(header) is None if header else path.suffix.lower() in IMAGE_SUFFIXES


def _as_images(
    paths: Sequence[Path], folder: Path, listed: Sequence[LabelledImage], options: LabelOptions
) -> tuple[list[LabelledImage], list[str]]:
    """Each in the set and with the patient of a listed image of its study; and the names of mere copies."""
    names = [str(path.relative_to(folder)) for path in paths]
    pictures = [name for name in names if name.lower().endswith(PICTURE_SUFFIXES)]
    if pictures and not options.spacing_mm:
        raise LabelsError(
            f"Pictures in {folder} that the labels do not list need --spacing: {some_of(pictures)}"
        )
    sets = {image.set for image in listed}
    name_of_set = sets.pop() if len(sets) == 1 else "unlisted"
    listed_by_uid = {uid: image for image in listed for uid in _uids_of(image.path) if uid}
    images, copies = [], []
    for name, path in zip(names, paths, strict=True):
        instance, study = _uids_of(path)
        if instance in listed_by_uid:  # it has that image's lesions, and must not pass for clear
            copies.append(name)
            continue
        sibling = listed_by_uid.get(study)
        patient = sibling.patient if sibling and sibling.names_patient else name
        in_set = sibling.set if sibling else name_of_set
        images.append(
            LabelledImage(file=name, path=path, patient=patient, set=in_set, spacing_mm=options.spacing_mm)
        )
    return images, copies


def _uids_of(path: Path) -> tuple[str, str]:
    """Of the image and of its study."""
    header = header_of(path)
    return (words(header, "SOPInstanceUID"), words(header, "StudyInstanceUID")) if header else ("", "")
