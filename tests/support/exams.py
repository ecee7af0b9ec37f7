"""Turns a plain mammogram into the other objects of a modern exam, with headers as units write them."""

import numpy as np
from pydicom import Dataset, uid

from node.dicom.views import MODIFIERS
from tests.support.dicom_files import cells_of, changed, code

_ONLY_IN_2D = ("ImageLaterality", "ImagerPixelSpacing", "PresentationIntentType", "ViewPosition")


def another(image, pixels=None, **values):
    """A new object in the same study."""
    uids = {"SOPInstanceUID": uid.generate_uid(), "SeriesInstanceUID": uid.generate_uid()}
    image = changed(image, pixels, **uids | values)
    image.file_meta.MediaStorageSOPClassUID = image.SOPClassUID
    image.file_meta.MediaStorageSOPInstanceUID = image.SOPInstanceUID
    return image


def with_modifiers(image, *names, pixels=None, **values):
    modifiers = [code(MODIFIERS[name].value) for name in names]
    view = code(image.ViewCodeSequence[0].CodeValue, ViewModifierCodeSequence=modifiers)
    return another(image, pixels, ViewCodeSequence=[view], **values)


def as_synthesized(image):
    return another(image, ImageType=["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"])


def as_one_frame_object(image):
    """Synthesized 2D in the tomosynthesis class, whose side and spacing are in functional groups."""
    return _as_tomosynthesis(image, "GENERATED_2D", cells_of(image)[None])


def as_volume(image):
    return _as_tomosynthesis(image, "NONE", np.stack([cells_of(image)[::8, ::8]] * 3))


def as_cr(image):
    """From a plate reader, which has no view code, and whose air is white."""
    return another(
        image,
        4095 - cells_of(image),
        **dict.fromkeys(
            ("ImageLaterality", "ViewCodeSequence", "PresentationIntentType", "PresentationLUTShape")
        ),
        **dict.fromkeys(("AnatomicRegionSequence", "SeriesDescription", "ViewPosition", "PixelPaddingValue")),
        SOPClassUID=uid.ComputedRadiographyImageStorage,
        Modality="CR",
        BodyPartExamined="BREAST",
        PhotometricInterpretation="MONOCHROME1",
        AcquisitionDeviceProcessingDescription=f"MAMMOGRAPHY,{image.ImageLaterality}-{image.ViewPosition}",
    )


def as_close_up(image, made):
    """With the pixels of a `CloseUp`, and its spacing at the detector."""
    return with_modifiers(
        image,
        "M" if made.factor > 1 else "S",
        pixels=made.mammogram.pixels,
        ImagerPixelSpacing=[round(mm * made.factor, 6) for mm in made.mammogram.spacing_mm],
        EstimatedRadiographicMagnificationFactor=made.factor,
    )


def _as_tomosynthesis(image, flavour, frames):
    image_type = ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", flavour]
    shared = _item(FrameAnatomySequence=[_item(FrameLaterality=image.ImageLaterality)])
    frame = _item(
        XRay3DFrameTypeSequence=[_item(FrameType=image_type)],
        PixelMeasuresSequence=[_item(PixelSpacing=image.ImagerPixelSpacing, SliceThickness=1)],
        PlanePositionSequence=[_item(ImagePositionPatient=[0, 0, 0])],
        PlaneOrientationSequence=[_item(ImageOrientationPatient=[0, 1, 0, 0, 0, -1])],
    )
    made = another(
        image,
        frames[0],
        **dict.fromkeys((*_ONLY_IN_2D, "SeriesDescription")),
        SOPClassUID=uid.BreastTomosynthesisImageStorage,
        ImageType=image_type,
        NumberOfFrames=len(frames),
        FrameOfReferenceUID=uid.generate_uid(),
        XRay3DAcquisitionSequence=[_item(EstimatedRadiographicMagnificationFactor=1.073)],
        SharedFunctionalGroupsSequence=[shared],
        PerFrameFunctionalGroupsSequence=[frame] * len(frames),
    )
    made.PixelData = frames.tobytes()
    return made


def _item(**values):
    item = Dataset()
    item.update(values)
    return item
