"""How the two reports give a study's lesions, and the CAD SR its operating points."""

from dataclasses import replace

import pytest

from node.analysis.lesions import study_findings
from node.analysis.outcome import ReportedImage
from node.analysis.results.study import write_report
from node.records import ResultKind
from tests.support.readback import (
    CLUSTER,
    OPTIONAL,
    REQUIRED,
    find,
    name_of,
    number_in,
    read,
    shapes_in,
    value_of,
)


def with_outcome(image, **update):
    return ReportedImage(header=image.header, outcome=image.outcome.model_copy(update=update))


def moved(image, dx, dy):
    """With its mark's centre elsewhere."""
    findings = image.outcome.findings
    (x, y), mark = findings.marks[0].center, findings.marks[0]
    return with_outcome(image, findings=replace(findings, clusters=(replace(mark, center=(x + dx, y + dy)),)))


def sentence_for(images):
    study = study_findings((read(image.header), image.outcome) for image in images)
    (lesion,) = study.lesions
    return study.sentence(lesion)


def test_a_lesion_in_two_views_is_one_composite_feature(pair):
    report = read(write_report(ResultKind.CAD_SR, pair))
    (feature,) = find(report, "111015")
    assert [each.ConceptNameCodeSequence[0].CodeMeaning for each in feature.ContentSequence] == [
        *("Rendering Intent", "Tracking Identifier", "Tracking Unique Identifier"),  # TID 4004
        *("Composite type", "Scope of Feature", "Algorithm Name", "Algorithm Version"),  # TID 4005
        *("Certainty of Feature", "Long Axis", "Distance from nipple"),
        *("Quadrant location", "Clockface or region", "Depth", "Number of calcifications"),
        *("Single Image Finding", "Single Image Finding"),
    ]
    assert (value_of(feature), value_of(feature.ContentSequence[0])) == (CLUSTER, REQUIRED)
    assert find(report, "111033")[0].TextValue.splitlines()[0] == f"Lesion 1: {sentence_for(pair)}"
    assert report.SeriesDescription == "CAD report: 1 cluster (research use)"
    assert value_of(find(report, "111065")[0]) == "111222"
    for image in pair:
        shapes = shapes_in(report)[read(image.header).SOPInstanceUID]
        assert len(shapes.clusters) == 1 and tuple(shapes.nipple) == image.outcome.findings.nipple


@pytest.mark.parametrize(("across", "down"), [(-60, -90), (330, -60), (-60, 330), (330, 260)])
def test_the_codes_of_a_place_say_what_its_sentence_says(pair, across, down):
    images = [moved(pair[0], 0, across), moved(pair[1], 0, down)]
    report, sentence = read(write_report(ResultKind.CAD_SR, images)), sentence_for(images)
    quadrant, clock, depth = (
        find(report, name)[0].ConceptCodeSequence[0].CodeMeaning.lower()
        for name in ("111048", "111014", "111020")
    )
    parts = [quadrant.removesuffix(" of breast"), clock.removesuffix(" position"), f"{depth} third"]
    distance = number_in(find(report, "121242")[0])
    assert sentence.startswith(f"Left breast, {', '.join(parts)}, {distance:.0f} mm from the nipple")


def test_a_lesion_on_one_image_is_no_composite_feature_and_has_its_place_in_words(pair):
    report = read(write_report(ResultKind.CAD_SR, pair[:1]))
    impression = find(report, "111034")[0]
    assert not find(report, "111015") and value_of(find(report, "111065")[0]) == "111225"
    assert find(report, "111033")[0].TextValue.startswith("Lesion 1: Left breast, outer half")
    assert find(impression, "112039")[0].TextValue == "Lesion 1"


def test_a_lesion_has_one_identity_in_every_view_and_in_both_reports(pair, clear):
    findings = pair[1].outcome.findings
    other = with_outcome(
        clear[0], findings=replace(findings, clusters=(replace(findings.marks[0], score=0.81),))
    )
    cad, measurements = (
        read(write_report(kind, [other, *pair])) for kind in (ResultKind.CAD_SR, ResultKind.MEASUREMENT_SR)
    )
    groups = [each for each in find(measurements, "125007") if value_of(find(each, "121071")[0]) == CLUSTER]
    right, left_cc, left_mlo = (
        (find(each, "112039")[0].TextValue, find(each, "112040")[0].UID) for each in groups
    )
    assert left_cc == left_mlo and left_cc[0].endswith(":Lesion 1") and right[0].endswith(":Lesion 2")
    assert [each.UID for each in find(cad, "112040")] == [left_cc[1], right[1]] and left_cc[1] != right[1]
    assert find(groups[2], "121106")[0].TextValue == f"L MLO Lesion 1: {sentence_for(pair)}"
    assert measurements.SeriesDescription == "CAD marks: 2 clusters (research use)"


@pytest.mark.parametrize(
    ("threshold", "shown"),
    [(0.8, [[87], [87, 60], [87, 60, 30]]), (0.7, [[87], [87, 60], [87, 60, 30]]), (0.2, [[87, 60, 30]])],
)
def test_each_operating_point_adds_the_clusters_of_the_next_named_one(pair, threshold, shown):
    findings = pair[0].outcome.findings
    clusters = tuple(replace(each, marked=each.score >= threshold) for each in findings.clusters)
    image = with_outcome(pair[0], threshold=threshold, findings=replace(findings, clusters=clusters))
    report = read(write_report(ResultKind.CAD_SR, [image]))
    points = [number_in(each) for name in ("111072", "111092") for each in find(report, name)]
    assert points == ([len(shown) - 1, 0] if len(shown) > 1 else [])

    def is_shown(finding, point):  # PS3.17 E.4
        intent = finding.ContentSequence[0]
        assert name_of(intent) == "111056" and value_of(intent) in (REQUIRED, OPTIONAL)
        return value_of(intent) == REQUIRED or number_in(find(intent, "111071")[0]) <= point

    found = [each for each in find(report, "111059") if value_of(each) == CLUSTER]
    assert len(found) == 3
    for point, scores in enumerate(shown):
        assert [number_in(find(each, "111012")[0]) for each in found if is_shown(each, point)] == scores
