"""The coded concepts (PS3.16) that results share, and those that pydicom's dictionary spells otherwise.

Some readers match on a code's meaning, so each is spelled as in the template or context group that calls for it.
"""

from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from node.dicom.purpose import EQUIPMENT_NAME
from pipeline.location.records import Depth, Quadrant

OUR_SCHEME, OHIFS_SCHEME = "99MAMMONODE", "99CS3D"
PRIVATE_SCHEMES = {OUR_SCHEME: EQUIPMENT_NAME, OHIFS_SCHEME: "Cornerstone3D"}

BREAST = codes.SCT.Breast
PECTORAL_MUSCLE = codes.SCT.PectoralisMajorMuscle
NIPPLE = codes.SCT.Nipple
CLUSTER = codes.SCT.CalcificationCluster
CALCIFICATION = codes.SCT.IndividualCalcification
NOT_SEARCHED = Code("NOT_SEARCHED", OUR_SCHEME, "Not searched")
ANATOMICAL_STRUCTURE = codes.SCT.AnatomicalStructure
ALTERED_STRUCTURE = codes.SCT.MorphologicallyAbnormalStructure
BREAST_GEOMETRY = codes.DCM.BreastGeometry
BREAST_OUTLINE = Code("111007", "DCM", "Breast Outline Including Pectoral Muscle Tissue")
IMPRESSION = Code("111034", "DCM", "Individual Impression/Recommendation")
PROCEDURE = codes.SCT.ImagingProcedure
LONG_AXIS = codes.SCT.LongAxis._replace(meaning="Long Axis")
CALCIFICATION_COUNT = codes.DCM.NumberOfCalcifications
CERTAINTY = codes.DCM.CertaintyOfFinding
CENTER = codes.DCM.Center

QUADRANTS: dict[Quadrant | None, Code] = {
    Quadrant.UPPER_OUTER: codes.CID6020.UpperOuterQuadrantOfBreast,
    Quadrant.UPPER_INNER: codes.CID6020.UpperInnerQuadrantOfBreast,
    Quadrant.LOWER_OUTER: codes.CID6020.LowerOuterQuadrantOfBreast,
    Quadrant.LOWER_INNER: codes.CID6020.LowerInnerQuadrantOfBreast,
}
CENTRAL = codes.CID6018.CentralRegionOfBreast
CLOCK: dict[int | None, Code] = {
    hour: getattr(codes.CID6018, f"_{hour}OClockPosition") for hour in range(1, 13)
}
DEPTHS = {
    Depth.ANTERIOR: codes.CID6024.Anterior,
    Depth.MIDDLE: codes.CID6024.Middle,
    Depth.POSTERIOR: codes.CID6024.Posterior,
}

MILLIMETRE = codes.UCUM.Millimeter._replace(meaning="millimeter")
MICROMETRE = codes.UCUM.Micrometer
PERCENT = codes.UCUM.Percent
NO_UNITS = codes.UCUM.NoUnits
