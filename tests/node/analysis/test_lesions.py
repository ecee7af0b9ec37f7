import io
from dataclasses import replace
from itertools import permutations

import pytest

from node.analysis.identity import identify
from node.analysis.lesions import study_findings
from node.analysis.outcome import Outcome
from node.cli.demo.phantom import generate_view
from node.dicom.header import read_header
from node.records import Status
from pipeline.records import Unsearched
from tests.support.breasts import SPACING, drawn_view, spot
from tests.support.dicom_files import to_bytes
from tests.support.exams import another, as_one_frame_object, as_synthesized, with_modifiers

CC, MLO = (generate_view("L", view, shape=(110, 80)) for view in ("CC", "MLO"))
SIZE = "10 calcifications over 9 mm"


def image(dataset, *spots, **changes):
    """With only as much of the header as the node keeps."""
    kept = identify(read_header(io.BytesIO(to_bytes(dataset))))
    findings = replace(drawn_view(kept.view, *spots).findings, **changes)
    outcome = Outcome(status=Status.ANALYZED, findings=findings, spacing_mm=SPACING)
    return read_header(io.BytesIO(kept.header)), outcome


def sentences(*images):
    study = study_findings(images)
    return [study.sentence(lesion) for lesion in study.lesions]


def test_the_dictated_sentence():
    assert sentences(image(CC, spot(40, 23)), image(MLO, spot(41, 17))) == [
        f"Left breast, upper outer quadrant, 2 o'clock, middle third, 46 mm from the nipple:"
        f" {SIZE}, seen in both views."
    ]


def test_one_view_gives_a_half():
    assert sentences(image(CC, spot(16, -12)), image(MLO)) == [
        f"Left breast, inner half, anterior third, 20 mm from the nipple: {SIZE}, seen in the CC view only."
    ]


def test_findings_stored_without_a_nipple_give_no_location_and_do_not_claim_one_view_only():
    stored = [
        (header, outcome.model_dump_json(exclude={"findings": {"nipple"}}))
        for header, outcome in (image(CC, spot(40, 23)), image(MLO, spot(41, 17)))
    ]
    assert sentences(*((header, Outcome.model_validate_json(text)) for header, text in stored)) == [
        f"Left breast, not located, as the nipple was not found: {SIZE}, seen in the {view} view,"
        " and not matched with the other marks of this breast."
        for view in ("CC", "MLO")
    ]


@pytest.mark.parametrize(
    "form", [another, as_synthesized, as_one_frame_object, lambda each: with_modifiers(each, "ID")]
)
def test_a_second_form_of_each_view_changes_no_word(form):
    plain = [image(CC, spot(40, 23)), image(MLO, spot(41, 17))]
    assert sentences(
        *plain, image(form(CC), spot(42, 21, score=0.7)), image(form(MLO), spot(41, 19, score=0.7))
    ) == sentences(*plain)


@pytest.mark.parametrize(
    "part",
    [
        with_modifiers(CC, "M"),
        with_modifiers(CC, "S"),
        with_modifiers(CC, "RL"),
        another(CC, PartialView="YES"),
    ],
)
def test_a_part_of_the_breast_has_no_nipple_and_adds_no_lesion(part):
    plain = [image(CC, spot(40, 23)), image(MLO, spot(41, 17))]
    more = [*plain, image(part, spot(80, -30, score=0.9))]
    assert sentences(*more) == sentences(*plain)
    assert [study_findings(more).nipple_of(index) for index in (0, 2)] == [(1000, 1300), None]


@pytest.mark.parametrize("part", [another(CC, PartialView="YES"), with_modifiers(MLO, "AT")])
def test_two_lesions_stay_two_on_parts_that_were_aimed_at_neither(part):
    one, other = spot(20, 9, seed=1), spot(70, -20, seed=2)
    for first in (CC, MLO, another(part)):
        said = sentences(image(first, one), image(part, other))
        assert len(said) == 2
        assert all(each.endswith("not matched with the other marks of this breast.") for each in said)


@pytest.mark.parametrize("modifier", ["S", "M", "RL", "AT"])
def test_a_special_view_does_not_blame_the_nipple(modifier):
    assert sentences(image(with_modifiers(CC, modifier), spot(40, 23)), image(MLO)) == [
        f"Left breast, not located, as only a partial or displaced view shows it: {SIZE},"
        " seen in the CC view only."
    ]


@pytest.mark.parametrize(
    "others",
    [
        [],
        [(MLO, Outcome(status=Status.FAILED))],
        [image(MLO, unsearched=Unsearched(share=0.3, regions=(((0, 0), (9, 0), (0, 9)),)))],
        [image(with_modifiers(MLO, "S"))],
        [image(another(CC))],
        [image(generate_view("R", "MLO", shape=(110, 80)))],
    ],
    ids=["absent", "failed", "partly searched", "spot", "repeat", "other breast"],
)
def test_a_view_that_was_not_searched_is_not_said_to_lack_the_lesion(others):
    (said,) = sentences(image(CC, spot(40, 23)), *others)
    assert said.endswith("seen in the CC view; no other view of this breast was searched whole.")


def test_the_angle_of_the_oblique_view_is_read_from_the_header():
    steep = another(MLO, PositionerPrimaryAngle=-60)
    assert "lower outer" in sentences(image(CC, spot(50, 40)), image(MLO, spot(50, 11)))[0]
    assert "upper outer" in sentences(image(CC, spot(50, 40)), image(steep, spot(50, 11)))[0]


def test_the_order_of_arrival_changes_no_number():
    images = [
        image(CC, spot(20, 9), spot(70, 9)),
        image(MLO, spot(70, 9)),
        image(another(MLO), spot(45, -40)),
    ]
    assert len({tuple(sentences(*order)) for order in permutations(images)}) == 1


def test_an_unmarked_cluster_has_a_location_and_no_lesion():
    skipped = (MLO, Outcome(status=Status.SKIPPED))
    study = study_findings([skipped, image(CC, spot(40, 23), spot(80, -9, score=0.02))])
    assert (study.lesion_of(1, 0).number, study.lesion_of(1, 1), study.nipple_line(0)) == (1, None, None)
    assert (study.location_of(1, 1).half, study.location_of(1, 1).depth) == ("inner", "posterior")
    assert (study.score, study_findings([skipped]).score) == (0.8, None)
