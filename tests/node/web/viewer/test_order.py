"""Whatever an exam holds, pairs stay back to back and no two images have one label."""

from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset

from node.dicom.views import MODIFIERS
from node.records import Status
from node.web.viewer.order import places_of
from tests.support.dicom_files import code


def header_of(kind):
    header = Dataset()
    if kind == "synthesized":
        header.ImageType = ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"]
    elif kind:
        header.ViewCodeSequence = [code("399162004", ViewModifierCodeSequence=[code(MODIFIERS[kind].value)])]
    return header


def hung(exam, failed=()):
    images = [
        SimpleNamespace(
            id=n,
            side=side,
            view=view,
            name=f"{side} {view}",
            status=Status.FAILED if n in failed else Status.ANALYZED,
        )
        for n, (side, view, _) in enumerate(exam)
    ]
    return places_of(images, {n: header_of(kind) for n, (*_, kind) in enumerate(exam)})


def test_a_modern_exam():
    exam = [("L", "CC", "M"), ("L", "CC", "")]
    exam += [(side, view, kind) for kind in ("synthesized", "") for view in ("CC", "MLO") for side in "LR"]
    assert [place.label for place in hung([*exam, ("R", "CC", "ID")], failed=[1])] == [
        *("R MLO", "L MLO", "R CC", "L CC (2 of 2)"),
        *(f"{name} (synthesized 2D)" for name in ("R MLO", "L MLO", "R CC", "L CC")),
        *("L CC (magnified)", "L CC (1 of 2)", "R CC ID (implant)"),
    ]


_KINDS = ["", "", "synthesized", "M", "ID"]


@given(
    st.lists(
        st.tuples(*map(st.sampled_from, (["R", "L", "R", "L", "B"], ["CC", "MLO"], _KINDS))), max_size=20
    )
)
def test_any_exam(exam):
    places = hung(exam)
    assert len({place.label for place in places}) == len(places) == len(exam)
    pairs = sum(
        min(exam.count(("R", *each)), exam.count(("L", *each))) for each in {each[1:] for each in exam}
    )
    for right, left in zip(places[: 2 * pairs : 2], places[1 : 2 * pairs : 2], strict=True):
        assert (right.image.side, left.image.side) == ("R", "L") and right.pair == left.pair
        assert exam[right.image.id][1:] == exam[left.image.id][1:]
