"""Finds the attributes that a tomosynthesis object keeps in sequences, and a plain image at its top level."""

from pydicom import Dataset

from node.dicom.values import items, raw

_FUNCTIONAL_GROUPS = {  # PS3.3 A.55.3.4
    "FrameLaterality": "FrameAnatomySequence",
    "FrameType": "XRay3DFrameTypeSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "WindowCenter": "FrameVOILUTSequence",
}
_ACQUISITION = {  # PS3.3 C.8.21.3.4
    "PaddleDescription",
    "EstimatedRadiographicMagnificationFactor",
    "DistanceSourceToDetector",
    "DistanceSourceToPatient",
}


def holder_of(header: Dataset, keyword: str) -> Dataset:
    """The dataset to read the attribute from. Of several frames or acquisitions, the first counts."""
    if raw(header, keyword):
        return header
    if group := _FUNCTIONAL_GROUPS.get(keyword):
        frames = ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence")
        places = (
            item for each in frames for frame in items(header, each)[:1] for item in items(frame, group)
        )
    else:
        places = (item for item in items(header, "XRay3DAcquisitionSequence")[:1] if keyword in _ACQUISITION)
    return next((place for place in places if raw(place, keyword)), header)
