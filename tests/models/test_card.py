"""Holds the shipped models to the figures in their card, which are the output of `mammonode evaluate`."""

import re

import pytest

from benchmarks.real_lesions import score_grafts
from models.loader import SHIPPED
from node.batch.evaluate.cases import run_cases
from node.batch.evaluate.labels import read_labels
from node.batch.evaluate.summary import make_report
from node.records import AnalysisOptions
from pipeline.methods import load_method
from pipeline.names import DEFAULT_METHOD, OperatingPoint

CARD = (SHIPPED / "README.md").read_text("utf-8")
SLACK = 0.002  # for rounding and other processors; less than one cluster or one mark


def stated_figures():
    """From (set, title) to value."""
    stated = {}
    for section in CARD.partition("\n## Figures")[2].split("\n### ")[1:]:
        for title, value, percent in re.findall(r"^\| (.+?) +\| +([\d.]+)( %)? \|", section, re.MULTILINE):
            stated[section.partition(":")[0], title] = float(value) / (100 if percent else 1)
    return stated


def test_the_card_is_about_the_shipped_models():
    assert f"model `{load_method(DEFAULT_METHOD).model_hash[:12]}`" in CARD


@pytest.mark.slow
def test_the_shipped_models_reach_every_figure_of_the_card(data):
    cases = list(run_cases(read_labels(data / "labels.jsonl", "test"), AnalysisOptions()))
    report = make_report(cases, load_method(DEFAULT_METHOD), "test")
    measured = {
        (name, each.title): each for name, summary in report.sections for each in summary.figures.values()
    }
    stated = stated_figures()
    assert stated.keys() == measured.keys()
    shortfalls = {
        key: (figure.value, stated[key])
        for key, figure in measured.items()
        if (figure.value - stated[key]) * (1 if figure.lower_is_better else -1) > SLACK
    }
    assert not shortfalls


@pytest.mark.slow
def test_the_shipped_models_mark_as_many_real_lesions_as_the_card_says(data):
    stated = re.findall(r"\((\d+) / (\d+)\)", re.search(r"^\| \*\*Lesions\*\* .*", CARD, re.MULTILINE)[0])
    scores = [graft.score for graft in score_grafts(data, "test", AnalysisOptions(), ["lesion"])]
    for point, (marked, total) in zip(OperatingPoint, stated, strict=True):
        assert len(scores) == int(total)
        assert sum(score >= load_method(DEFAULT_METHOD, point).threshold for score in scores) >= int(marked)
