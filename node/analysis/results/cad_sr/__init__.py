"""The Mammography CAD SR's tree (PS3.16 TID 4000). Its order is fixed, and it may not be extended."""

from pydicom.sr.codedict import codes

from node.analysis.results.cad_sr.findings import findings_summary
from node.analysis.results.cad_sr.library import entries_of, image_library
from node.analysis.results.cad_sr.performed import analyses_summary, detections_summary
from node.analysis.results.content import Item, container, language
from node.analysis.results.source import Study


def cad_report(study: Study) -> Item:
    entries = entries_of(study)
    return container(
        None,
        codes.DCM.MammographyCADReport,
        language(),
        image_library(study.sources),
        findings_summary(study, entries),
        detections_summary(entries),
        analyses_summary(study, entries),
        template="4000",
    )
