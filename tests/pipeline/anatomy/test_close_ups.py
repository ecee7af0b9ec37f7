"""Spot and magnified views, made of real whole ones."""

import itertools
import json
from functools import cache

import numpy as np
import pytest

from node.analysis.files import read_mammogram
from pipeline.anatomy import find_anatomy
from pipeline.methods import load_method
from pipeline.names import MethodName
from pipeline.outlines import fill_outline
from pipeline.polarity import is_inverted, polarity_model
from pipeline.records import Mammogram, NotAnalyzableError
from tests.support.close_ups import SURROUNDS, WHITE, close_up
from tests.support.needs import need_data

STYLES = list(itertools.product([None, "round", "square"], [None, *SURROUNDS]))


@cache
def outlined():
    rows = map(json.loads, (need_data() / "labels.jsonl").read_text().splitlines())
    return [row for row in rows if row["set"] == "inbreast" and row["split"] == "train" and row.get("breast")]


@pytest.mark.parametrize("number", range(len(STYLES)))
def test_all_the_tissue_is_found_and_its_polarity_known(number):
    row, (paddle, surround) = outlined()[number], STYLES[number]
    whole = read_mammogram(need_data() / row["file"], spacing_mm=row["spacing_mm"], view=row["view"])
    middle = np.argwhere(whole.pixels[::8, ::8]).mean(axis=0)[::-1] * 8
    made = close_up(whole, middle, field_mm=(50, 70, 100)[number % 3], paddle=paddle, surround=surround)
    pixels, margin = made.mammogram.pixels, made.margin_px
    lit = np.pad(np.ones(np.subtract(pixels.shape, 2 * margin), bool), margin)
    tissue = fill_outline(made.place(row["breast"]), pixels.shape) & lit & (pixels < WHITE)
    found = fill_outline(find_anatomy(made.mammogram, polarity_model()).breast, pixels.shape)
    assert found[tissue].mean() > 0.99 and tissue[found].mean() > 0.75
    assert not is_inverted(pixels, partial=True) and is_inverted(WHITE - pixels, partial=True)


@pytest.mark.parametrize(
    "pixels", [np.zeros((600, 500)), np.random.default_rng(0).normal(900, 50, (600, 500))]
)
def test_a_close_up_of_nothing_is_refused(pixels):
    empty = Mammogram(pixels=pixels.astype(np.uint16), spacing_mm=(0.1, 0.1), partial=True)
    with pytest.raises(NotAnalyzableError):
        load_method(MethodName.SPECK_NET)(empty)


@pytest.mark.parametrize(("paddle", "surround"), [(None, None), ("round", "white"), ("square", "black")])
def test_a_cluster_enlarged_keeps_its_mark_and_its_extent(paddle, surround):
    method, whole = load_method(MethodName.SPECK_NET), read_mammogram(need_data() / "field" / "clean.dcm")
    cluster = method(whole).marks[0]
    made = close_up(whole, cluster.center, field_mm=60, factor=1.8, paddle=paddle, surround=surround)
    mm = made.mammogram.spacing_mm[0]
    (mark,) = [
        each
        for each in method(made.mammogram).marks
        if mm * np.hypot(*np.subtract(each.center, made.place(cluster.center))) < 3
    ]
    assert mark.extent_mm == pytest.approx(cluster.extent_mm, rel=0.2)


@pytest.mark.parametrize("name", [name for name in MethodName if name is not MethodName.SPECK_NET])
def test_the_published_methods_search_the_same_tissue(name):
    whole = read_mammogram(need_data() / "field" / "clean.dcm")
    view = close_up(whole, (400, 970), field_mm=50, paddle="round", surround="white").mammogram
    findings = load_method(name)(view)
    assert (findings.breast, findings.pectoral) == (find_anatomy(view, polarity_model()).breast, None)
