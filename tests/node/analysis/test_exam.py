import pytest
from hypothesis import given
from hypothesis import strategies as st

from node.analysis.exam import Wholeness, part_in, wholeness
from node.analysis.identity import identify
from node.cli.demo.phantom import STANDARD_VIEWS, wrap_pixels
from tests.support.dicom_files import cells_of, tiny_view
from tests.support.exams import another, as_cr, as_one_frame_object, as_synthesized, as_volume, with_modifiers

VIEWS = [wrap_pixels(cells_of(tiny_view()), side, view, spacing_mm=0.2) for side, view in STANDARD_VIEWS]
MLOS = [view for view in VIEWS if view.ViewPosition == "MLO"]


def parts(make=another, *arguments, views=VIEWS, **values):
    return [part_in(identify(make(view, *arguments, **values)).header) for view in views]


PLAIN, SYNTHESIZED, VOLUMES = parts(), parts(as_synthesized), parts(as_volume)
IMPLANTS, DISPLACED = parts(BreastImplantPresent="YES"), parts(with_modifiers, "ID")
LEFT_IMPLANT = [
    *(each for each in PLAIN if each.place.side == "R"),
    *(each for each in IMPLANTS + DISPLACED if each.place.side == "L"),
]
EXAMS = {
    "plain": (PLAIN, Wholeness.WHOLE),
    "CR": (parts(as_cr), Wholeness.WHOLE),
    "both forms": (PLAIN + SYNTHESIZED, Wholeness.WHOLE),
    "both forms and volumes": (PLAIN + parts(as_one_frame_object) + VOLUMES, Wholeness.WHOLE),
    "implants": (IMPLANTS + DISPLACED, Wholeness.WHOLE),
    "one implant": (LEFT_IMPLANT, Wholeness.WHOLE),
    "with extra views": (PLAIN + parts(with_modifiers, "S", views=MLOS[:1]), Wholeness.WHOLE),
    "synthesized": (SYNTHESIZED + VOLUMES, Wholeness.LIKELY),
    "plain and volumes": (PLAIN + VOLUMES, Wholeness.LIKELY),
    "named as combined": (parts(ProtocolName="L CC Combo"), Wholeness.LIKELY),
    "tomosynthesis of MLO alone": (PLAIN + parts(as_synthesized, views=MLOS), Wholeness.LIKELY),
    "three views": (PLAIN[:3] + VOLUMES, Wholeness.OPEN),
    "a synthesized view to come": (PLAIN + SYNTHESIZED[:3], Wholeness.OPEN),
    "promised in both forms": (parts(ProtocolName="L CC ComboHD"), Wholeness.OPEN),
    "displaced views to come": (IMPLANTS, Wholeness.OPEN),
    "displaced views alone": (DISPLACED, Wholeness.OPEN),
    "magnified": (parts(with_modifiers, "M"), Wholeness.OPEN),
    "raw": (parts(PresentationIntentType="FOR PROCESSING"), Wholeness.OPEN),
    "unreadable": ([part_in(None)], Wholeness.OPEN),
}


@pytest.mark.parametrize(("exam", "expected"), EXAMS.values(), ids=EXAMS)
def test_whether_more_is_to_come(exam, expected):
    assert wholeness(exam) is expected


@given(st.permutations(PLAIN + SYNTHESIZED + VOLUMES))
def test_in_no_order_is_a_combined_exam_whole_early_once_it_has_shown_tomosynthesis(exam):
    for count in range(1, len(exam) + 1):
        so_far = exam[:count]
        is_all = set(PLAIN + SYNTHESIZED) <= set(so_far)
        assert (wholeness(so_far) is Wholeness.WHOLE) == (is_all or set(so_far) == set(PLAIN))
