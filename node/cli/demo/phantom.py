"""Generates a screening study of no real person, with a calcification cluster at a known place."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from pydicom import Dataset, FileMetaDataset, uid

from node.analysis.results import concepts
from node.dicom.encoding import code_sequence, dataset_of, decimal, derived_uid
from node.dicom.views import VIEWS
from pipeline.records import Point

STANDARD_VIEWS = (("R", "CC"), ("L", "CC"), ("R", "MLO"), ("L", "MLO"))
CLUSTER_SIDE = "L"
FULL_SHAPE, FULL_SPACING_MM = (2294, 1914), 0.1
SMALL_SHAPE, SMALL_SPACING_MM = (1100, 800), 0.15

_ORIENTATIONS = {("R", "CC"): "P\\L", ("L", "CC"): "A\\R", ("R", "MLO"): "P\\FL", ("L", "MLO"): "A\\FR"}
_CLUSTER_AT = {"CC": (0.36, 0.40), "MLO": (0.39, 0.465)}  # fractions of the width and of the height
_COARSE_MM = 0.4  # anatomy is drawn on this grid; only specks, the skin's edge and noise need the full one
_WHITE = 4095


@dataclass(frozen=True, kw_only=True)
class Speck:
    center: Point
    radius_mm: float
    contrast: float


def generate_study(
    folder: Path, *, seed: int = 0, shape: tuple[int, int] = FULL_SHAPE, spacing_mm: float = FULL_SPACING_MM
) -> list[Path]:
    """Writes the four standard views. The seed decides the pixels, the patient and every UID."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for side, view in STANDARD_VIEWS:
        paths.append(folder / f"{side}{view}.dcm")
        dataset = generate_view(side, view, seed=seed, shape=shape, spacing_mm=spacing_mm)
        dataset.save_as(paths[-1], enforce_file_format=True)
    return paths


def generate_view(
    side: str = CLUSTER_SIDE,
    view: str = "MLO",
    *,
    seed: int = 0,
    shape: tuple[int, int] = SMALL_SHAPE,
    spacing_mm: float = SMALL_SPACING_MM,
) -> Dataset:
    random = np.random.default_rng([seed, STANDARD_VIEWS.index((side, view))])
    coarse = (round(shape[0] * spacing_mm / _COARSE_MM), round(shape[1] * spacing_mm / _COARSE_MM))
    depth_mm, tissue = (
        cv2.resize(layer, shape[::-1], interpolation=cv2.INTER_CUBIC)
        for layer in _anatomy(view, coarse, random)
    )
    tissue = tissue + 0.009 * random.standard_normal(shape, dtype=np.float32)
    for speck in planted_specks(side, view, seed=seed, shape=shape, spacing_mm=spacing_mm):
        _draw_speck(tissue, speck, spacing_mm)
    pixels = (np.clip(tissue * np.clip(depth_mm / 0.4, 0, 1), 0, 1) * _WHITE).astype(np.uint16)
    return wrap_pixels(
        pixels if side == "L" else pixels[:, ::-1], side, view, seed=seed, spacing_mm=spacing_mm
    )


def planted_specks(
    side: str = CLUSTER_SIDE,
    view: str = "MLO",
    *,
    seed: int = 0,
    shape: tuple[int, int] = SMALL_SHAPE,
    spacing_mm: float = SMALL_SPACING_MM,
) -> list[Speck]:
    """Where `generate_view` puts the cluster: the same specks in both views, seen from two directions."""
    if side != CLUSTER_SIDE:
        return []
    random = np.random.default_rng(seed)
    lattice = np.stack(np.meshgrid(*[np.arange(-2, 3)] * 2), axis=-1).reshape(-1, 2)
    chosen = random.permutation(lattice[np.hypot(*lattice.T) < 2.5])[:14]
    from_chest, across = (2.0 * chosen + random.uniform(-0.55, 0.55, chosen.shape)).T  # mm
    across = across if view == "CC" else 0.3 * from_chest - 0.9 * across
    center_x, center_y = np.multiply(_CLUSTER_AT[view], shape[::-1])
    return [
        Speck(
            center=(float(center_x + x_mm / spacing_mm), float(center_y + y_mm / spacing_mm)),
            radius_mm=random.uniform(0.15, 0.26),
            contrast=random.uniform(0.16, 0.28),
        )
        for x_mm, y_mm in zip(from_chest, across, strict=True)
    ]


def _anatomy(view: str, shape: tuple[int, int], random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The depth below the skin in mm, negative in air, and the brightness. The chest wall is on the left."""
    y, x = np.meshgrid(*(np.linspace(0, 1, count, dtype=np.float32) for count in shape), indexing="ij")
    nipple_x, nipple_y = (0.68, 0.5) if view == "CC" else (0.68, 0.62)
    if view == "CC":
        skin_x = nipple_x * np.clip(1 - (abs(y - nipple_y) / 0.41) ** 2.3, 0, 1) ** 0.62
        skin_x = np.maximum(skin_x, 0.1 * np.exp(-(abs(y - nipple_y) - 0.39) / 0.02).clip(0, 1) - 0.005)
    else:
        upper = 0.33 + (nipple_x - 0.33) * np.exp(-(((y - nipple_y) / 0.31) ** 2))
        lower = nipple_x * np.clip(1 - (abs(y - nipple_y) / 0.27) ** 2.2, 0, 1) ** 0.55
        skin_x = np.where(y < nipple_y, upper, np.maximum(lower, 0.05 + 0.25 * abs(y - 0.9)))
    inside = (x < skin_x + 0.018 * np.exp(-(((y - nipple_y) / 0.02) ** 4))).astype(np.uint8)
    depth_mm = _COARSE_MM * (
        cv2.distanceTransform(inside, cv2.DIST_L2, 0) - cv2.distanceTransform(1 - inside, cv2.DIST_L2, 0)
    )
    depth_mm = cv2.GaussianBlur(depth_mm, (0, 0), 2)
    below_skin = np.maximum(depth_mm, 0)

    # Ducts and ligaments run toward the nipple, so their noise is drawn in polar coordinates around it.
    along, around = np.hypot(x - nipple_x - 0.08, y - nipple_y), np.arctan2(y - nipple_y, nipple_x + 0.08 - x)
    wander = 0.035 * _clouds(shape, random, 2.2)
    ducts = _sample(_clouds((256, 512), random, 0.8), (around + wander) * 110 + 256, along * 50)
    gland = np.exp(-((((x - 0.42) / 0.24) ** 2 + ((y - nipple_y + 0.04) / 0.22) ** 2) ** 1.5))
    density = 1 / (1 + np.exp(-(4.2 * gland - 2.4 + 0.9 * _clouds(shape, random, 1.4) + 0.55 * ducts)))
    ligaments = np.exp(-((_clouds(shape, random, 1.9) / 0.09) ** 2))
    fat = 0.13 + 0.2 * (1 - np.exp(-below_skin / 9)) + 0.13 * np.exp(-((below_skin / 1.3) ** 2))
    texture = 0.3 * density + 0.03 * ligaments + 0.012 * ducts + 0.018 * _clouds(shape, random, 1.1)
    tissue = fat + texture * (1 - np.exp(-below_skin / 6))
    if view == "MLO":
        inward = 0.27 * (1 - (y / 0.58) ** 1.25) - x
        fibres = _sample(_clouds((256, 512), random, 0.9), inward * 500 + 300, y * 25)
        muscle = 0.52 + 0.7 * inward + 0.01 * fibres + 0.25 * texture
        tissue += (muscle - tissue) * np.clip(inward / 0.012, 0, 1)
    return depth_mm, cv2.GaussianBlur(tissue.astype(np.float32), (0, 0), 0.7)


def _clouds(shape: tuple[int, int], random: np.random.Generator, slope: float) -> np.ndarray:
    """Noise of unit variance whose amplitude falls as a power of the frequency, as tissue's does."""
    frequency = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1]))
    spectrum = np.fft.rfft2(random.standard_normal(shape)) / (frequency + 0.012) ** slope
    spectrum *= np.exp(-((frequency * slope / 0.35) ** 2))
    noise = np.fft.irfft2(spectrum, shape)
    return ((noise - noise.mean()) / noise.std()).astype(np.float32)


def _sample(image: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return cv2.remap(
        image, x.astype(np.float32), y.astype(np.float32), cv2.INTER_CUBIC, borderMode=cv2.BORDER_WRAP
    )


def _draw_speck(tissue: np.ndarray, speck: Speck, spacing_mm: float) -> None:
    x, y = speck.center
    reach = int(3 * speck.radius_mm / spacing_mm) + 1
    rows, columns = (
        np.arange(max(round(middle) - reach, 0), min(round(middle) + reach + 1, count))
        for middle, count in zip((y, x), tissue.shape, strict=True)
    )
    distance_mm = np.hypot(rows[:, None] - y, columns - x) * spacing_mm
    tissue[np.ix_(rows, columns)] += speck.contrast * np.exp(-((distance_mm / speck.radius_mm) ** 2))


def wrap_pixels(pixels: np.ndarray, side: str, view: str, *, seed: int = 0, spacing_mm: float) -> Dataset:
    """A For Presentation mammogram around 12-bit pixels, in the study that belongs to the seed."""
    number = STANDARD_VIEWS.index((side, view)) + 1
    data = pixels.astype("<u2", copy=False).tobytes()
    (coded_view,) = code_sequence(VIEWS[view])
    dataset = dataset_of(
        _CONSTANT_ATTRIBUTES
        | {
            "PatientID": f"PHANTOM-{seed}",
            "AccessionNumber": f"DEMO{seed}",
            "StudyInstanceUID": derived_uid("phantom", seed),
            "SeriesInstanceUID": derived_uid("phantom", seed, number),
            "SOPInstanceUID": derived_uid("phantom", seed, number, spacing_mm, zlib.crc32(data)),
            "SeriesNumber": number,
            "SeriesDescription": f"{side} {view}",
            "ImageLaterality": side,
            "ViewPosition": view,
            "ViewCodeSequence": [{**coded_view, "ViewModifierCodeSequence": []}],
            "AnatomicRegionSequence": code_sequence(concepts.BREAST),
            "AcquisitionContextSequence": [],
            "PatientOrientation": _ORIENTATIONS[side, view],
            "ImagerPixelSpacing": (decimal(spacing_mm),) * 2,
            "Rows": pixels.shape[0],
            "Columns": pixels.shape[1],
        }
    )
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.add_new("PixelData", "OW", data)
    return dataset


_CONSTANT_ATTRIBUTES = {
    "SOPClassUID": uid.DigitalMammographyXRayImageStorageForPresentation,
    "PatientName": "Phantom^Generated",
    "PatientBirthDate": "19700101",
    "PatientSex": "F",
    "StudyDate": "20250101",
    "StudyTime": "090000",
    "StudyID": "1",
    "StudyDescription": "Generated screening mammogram",
    "ReferringPhysicianName": "",
    "Modality": "MG",
    "Manufacturer": "Generated",
    "StationName": "PHANTOM",
    "ImageType": ("ORIGINAL", "PRIMARY", ""),
    "InstanceNumber": 1,
    "ContentDate": "20250101",
    "ContentTime": "090000",
    "PresentationIntentType": "FOR PRESENTATION",
    "BodyPartExamined": "BREAST",
    "OrganExposed": "BREAST",
    "BreastImplantPresent": "NO",
    "PositionerType": "MAMMOGRAPHIC",
    "DetectorType": "DIRECT",
    "BurnedInAnnotation": "NO",
    "LossyImageCompression": "00",
    "SamplesPerPixel": 1,
    "PhotometricInterpretation": "MONOCHROME2",
    "BitsAllocated": 16,
    "BitsStored": 12,
    "HighBit": 11,
    "PixelRepresentation": 0,
    "PixelIntensityRelationship": "LOG",
    "PixelIntensityRelationshipSign": -1,
    "RescaleIntercept": 0,
    "RescaleSlope": 1,
    "RescaleType": "US",
    "PresentationLUTShape": "IDENTITY",
    "WindowCenter": 2048,
    "WindowWidth": 4096,
}
