from datetime import date, timedelta

import pytest

from node.audit.drift import UnitDay
from node.web.pages.charts import drift_chart

TODAY = date(2025, 3, 31)


def day(back, images, marks):
    return UnitDay(day=str(TODAY - timedelta(back)), unit="A", images=images, marks=marks, marks_per_image=0)


@pytest.mark.parametrize("days", [30, 182])
def test_a_rise_shows_and_a_thin_day_does_not_flatten_it(days):
    rows = [*(day(back, 100, 50 if back < 7 else 20) for back in range(days - 1, 0, -1)), day(0, 1, 9)]
    chart = drift_chart(rows, TODAY, days)
    (line,) = chart.lines
    assert (line.earlier_rate, line.recent_rate, chart.top) == (0.2, 309 / 601, 0.6)
    assert (line.dots[0].x, line.dots[0].y) == (0, 66.67) and line.dots[-1].y < 17


def test_the_first_study_already_has_a_dot():
    assert [(dot.x, dot.y) for dot in drift_chart([day(0, 4, 2)], TODAY, 30).lines[0].dots] == [(100, 16.67)]
