from dataclasses import replace

import pytest

from node.analysis.outcome import ReportedImage
from node.cli.demo.phantom import generate_view
from node.records import Status
from pipeline.records import Unsearched
from tests.support.findings import analyzed, not_analyzed


@pytest.fixture(scope="package")
def marked():
    """A left MLO with a cluster: the image as reports see it, and its own results."""
    return analyzed(generate_view("L", "MLO"))


@pytest.fixture(scope="package")
def clear():
    return analyzed(generate_view("R", "CC"))


@pytest.fixture(scope="package")
def failed():
    return not_analyzed(generate_view("L", "CC"))


@pytest.fixture(scope="package")
def skipped():
    return not_analyzed(generate_view("R", "MLO"), Status.SKIPPED, "A biopsy view")


@pytest.fixture(scope="package")
def partly():
    """A view with no mark, two parts of which could not be searched."""
    regions = (
        ((400.0, 700.0), (799.0, 700.0), (799.0, 1000.0)),
        ((600.0, 300.0), (700.0, 300.0), (650.0, 400.0)),
    )
    unsearched = Unsearched(share=0.4, regions=regions, cause="it is blank")
    return analyzed(generate_view("R", "CC", seed=1), unsearched=unsearched)


@pytest.fixture(scope="package")
def pair():
    """One lesion in the left CC and MLO. The CC also has three fainter clusters that are no marks."""
    images = []
    for view, nipple in (("CC", (557.0, 550.0)), ("MLO", (557.0, 682.0))):
        image, _ = analyzed(generate_view("L", view), kinds=(), nipple=nipple)
        findings = image.outcome.findings
        scores = (0.6, 0.3, 0.1) if view == "CC" else ()
        fainter = [replace(findings.marks[0], marked=False, score=score) for score in scores]
        update = {
            "findings": replace(findings, clusters=(*findings.marks, *fainter)),
            "threshold": 0.8,
            "thresholds": {"sensitive": 0.3, "balanced": 0.5, "specific": 0.8},
        }
        images.append(ReportedImage(header=image.header, outcome=image.outcome.model_copy(update=update)))
    return images
