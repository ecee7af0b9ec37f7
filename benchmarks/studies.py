"""Real mammograms at a modality's size, for the benchmarks to send."""

import os
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
from pydicom import Dataset
from pydicom.uid import generate_uid

from node.batch.evaluate.labels import read_labels
from node.cli.demo.phantom import wrap_pixels

ROWS, COLUMNS, SPACING_MM = 4096, 3328, 0.07


def data_folder() -> Path:
    if "MAMMONODE_DATA" not in os.environ:
        raise SystemExit("Set MAMMONODE_DATA to the folder with labels.jsonl")
    return Path(os.environ["MAMMONODE_DATA"])


def full_size_studies(count: int) -> list[list[Dataset]]:
    """Four-view INbreast studies from the large paddle, brought back to the detector's 3328x4096 and 12 bits."""
    labelled = read_labels(data_folder() / "labels.jsonl", "train")
    large = [image for image in labelled if image.set == "inbreast" and (image.spacing_mm or 0) > 0.13]
    patients = [patient for patient, views in Counter(image.patient for image in large).items() if views == 4]
    random = np.random.default_rng(0)

    def restore(pixels: np.ndarray) -> np.ndarray:
        enlarged = cv2.resize(pixels.astype(np.float32) * 16, (COLUMNS, ROWS), interpolation=cv2.INTER_CUBIC)
        noise = 12 * random.standard_normal(enlarged.shape, dtype=np.float32)  # or it would compress too well
        return np.clip(enlarged + noise * (enlarged > 8), 0, 4095).astype(np.uint16)

    return [
        [
            wrap_pixels(
                restore(image.load().pixels), image.side or "", image.view or "", spacing_mm=SPACING_MM
            )
            for image in large
            if image.patient == patient
        ]
        for patient in patients[:count]
    ]


def save_as_new(study: list[Dataset], folder: Path) -> list[Path]:
    """With new UIDs, so that no receiver takes it for a duplicate."""
    folder.mkdir(parents=True, exist_ok=True)
    study_uid, files = generate_uid(), [folder / f"{number}.dcm" for number in range(len(study))]
    for image, file in zip(study, files, strict=True):
        image.StudyInstanceUID, image.SeriesInstanceUID, image.SOPInstanceUID = (
            study_uid,
            generate_uid(),
            generate_uid(),
        )
        image.save_as(file, enforce_file_format=True)
    os.sync()  # these writes are not the receiver's to pay for
    return files
