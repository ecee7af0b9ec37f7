"""The coded concepts (PS3.16) that several kinds of result share.

Viewers show a code's meaning, so it is replaced wherever pydicom's dictionary spells it otherwise than results do.
"""

from pydicom.sr.codedict import codes

BREAST = codes.SCT.Breast
PECTORAL_MUSCLE = codes.SCT.PectoralisMajorMuscle
CLUSTER = codes.SCT.CalcificationCluster
CALCIFICATION = codes.SCT.IndividualCalcification
ANATOMICAL_STRUCTURE = codes.SCT.AnatomicalStructure
ALTERED_STRUCTURE = codes.SCT.MorphologicallyAbnormalStructure
LONG_AXIS = codes.SCT.LongAxis._replace(meaning="Long Axis")
CALCIFICATION_COUNT = codes.DCM.NumberOfCalcifications
CERTAINTY = codes.DCM.CertaintyOfFinding
CENTER = codes.DCM.Center

MILLIMETRE = codes.UCUM.Millimeter._replace(meaning="millimeter")
MICROMETRE = codes.UCUM.Micrometer
PERCENT = codes.UCUM.Percent
NO_UNITS = codes.UCUM.NoUnits
