import time

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.clustering import find_clusters, make_cluster
from pipeline.records import Calcification

SHAPE = (3000, 2000)


def specks_at(points, score=1.0):
    return [Calcification(x=x, y=y, score=score, length_mm=0.3, width_mm=0.2) for x, y in points]


def test_it_takes_three_specks():
    points = [(100, 100), (120, 100), (110, 120)]
    assert [len(find_clusters(specks_at(points[:n]), (0.1, 0.1), SHAPE)) for n in range(4)] == [0, 0, 0, 1]


def test_distances_are_in_millimetres_along_each_axis():
    row = specks_at([(100, 100), (140, 100), (180, 100)])
    (cluster,) = find_clusters(row, (0.2, 0.1), SHAPE)
    assert cluster.extent_mm == pytest.approx(8)
    assert cluster.center == pytest.approx((140, 100))
    assert not find_clusters(row, (0.1, 0.2), SHAPE)


def test_the_richer_cluster_comes_first():
    poor, rich = [(100 + 10 * i, 100) for i in range(3)], [(900 + 5 * i, 900) for i in range(8)]
    clusters = find_clusters(specks_at(poor + rich), (0.1, 0.1), SHAPE)
    assert [len(cluster.calcifications) for cluster in clusters] == [8, 3]
    assert 1 >= clusters[0].score > clusters[1].score > 0


def test_stray_specks_do_not_chain_a_cluster_across_the_breast():
    strays = [(x, y) for x in range(100, 900, 45) for y in range(100, 900, 45)]
    core = np.random.default_rng(0).normal(480, 8, (10, 2)).tolist()
    assert find_clusters(specks_at(strays + core), (0.1, 0.1), SHAPE)[0].extent_mm < 15


@given(
    st.lists(st.tuples(st.floats(0, 199), st.floats(0, 299)), min_size=1, max_size=30), st.floats(0.05, 0.2)
)
def test_the_outline_holds_every_speck_and_stays_in_the_image(points, spacing_mm):
    outline = np.array(make_cluster(specks_at(points), 1, (spacing_mm, 0.1), (300, 200)).outline, np.float32)
    assert (outline >= 0).all()
    assert (outline <= (199, 299)).all()
    assert all(cv2.pointPolygonTest(outline, point, True) >= -1e-3 for point in points)


def test_the_outline_keeps_clear_of_the_specks():
    points = [(500, 500), (530, 500), (510, 540)]
    outline = np.array(make_cluster(specks_at(points), 1, (0.1, 0.1), SHAPE).outline, np.float32)
    assert all(cv2.pointPolygonTest(outline, point, True) > 15 for point in points)


def test_twenty_thousand_specks_are_grouped_quickly():
    specks = specks_at((np.random.default_rng(0).random((20_000, 2)) * SHAPE[::-1]).tolist())
    start = time.process_time()
    assert find_clusters(specks, (0.1, 0.1), SHAPE)
    assert time.process_time() - start < 3
