"""A folder of mask files, each named after its image."""

import os
import re
from collections import defaultdict
from pathlib import Path

from node.batch.analyze.inputs import files_below
from node.batch.evaluate.labels.categories import Category
from node.batch.evaluate.labels.collector import LabelCollector
from node.batch.evaluate.labels.names import plain_name, stem_of
from node.batch.evaluate.labels.records import PICTURE_SUFFIXES

_ENDING = re.compile(r"[-_. ]mask[-_. ]?\d*$")


def read_mask_folder(collector: LabelCollector) -> None:
    """`a.png`, `a_mask.png` and `a_mask_2.png` belong to `a.dcm`. Among the images, only the last two do."""
    masks_folder = collector.path
    images_folder = collector.options.images or masks_folder
    is_shared = images_folder.resolve().is_relative_to(masks_folder.resolve())
    masks = {
        path: _key(path, masks_folder)
        for path in files_below(masks_folder)
        if path.suffix.lower() in PICTURE_SUFFIXES
        and (not is_shared or _ENDING.search(_key(path, masks_folder)))
    }
    if not masks:
        raise ValueError("it has no picture such as NAME_mask.png; name the images' folder with --images")
    images = defaultdict(list)
    for path in files_below(images_folder, but=None if is_shared else masks_folder):
        if path not in masks:
            name = _key(path, images_folder)
            for key in {name, name.rpartition("/")[2]}:
                images[key].append(path)
    for mask, key in masks.items():
        with collector.at(place := str(mask.relative_to(masks_folder))):
            name = _ENDING.sub("", key)
            found = images.get(name) or images.get(name.rpartition("/")[2], [])
            if len(found) != 1:
                raise ValueError(f"{len(found) or 'no'} images in {images_folder} have this mask's name")
            draft = collector.draft(place, str(found[0].relative_to(images_folder)))
            collector.add_mask(draft, Category.CLUSTER, mask)
    collector.finish_drafts()


def _key(path: Path, folder: Path) -> str:
    return stem_of(plain_name(os.path.relpath(path, folder))).casefold()
