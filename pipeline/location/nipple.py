"""Finds the nipple on the skin line."""

from pipeline.location.frame import forward_axis, in_mm
from pipeline.records import Findings, Mammogram, Point


def find_nipple(mammogram: Mammogram, findings: Findings) -> Point | None:
    breast = in_mm(findings.breast, mammogram.spacing_mm)
    heights = breast @ forward_axis(breast)
    x, y = breast[heights > heights.max() - 1].mean(axis=0) / mammogram.spacing_mm[::-1]
    return float(x), float(y)
