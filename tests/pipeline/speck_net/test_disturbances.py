"""Implants, metal, paddles and a faulty detector neither make marks in sound tissue nor take one away."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest

from node.batch.evaluate.labels import read_labels
from pipeline.methods import load_method
from pipeline.scoring import hit_score

NEAR_MM = 6


@cache
def analysed(data, kind):
    """Digital training images, turned so that the chest wall is on the left."""
    images = [each for each in read_labels(data / "labels.jsonl", "train") if each.set == "inbreast"]
    chosen = [each for each in images if each.clusters][:6] if kind == "clusters" else None
    cases = []
    for image in chosen or [each for each in images if each.is_clear][::5]:
        mammogram, labels = image.load(), np.array(image.clusters[:1], float)
        if mammogram.pixels[:, -20:].mean() > mammogram.pixels[:, :20].mean():
            mammogram = replace(mammogram, pixels=mammogram.pixels[:, ::-1].copy())
            labels = labels * (-1, 1) + (mammogram.pixels.shape[1] - 1, 0) if len(labels) else labels
        cases.append((mammogram, labels, load_method("speck-net")(mammogram)))
    return cases


def grid_mm(mammogram, center):
    y, x = np.indices(mammogram.pixels.shape, np.float32)
    return (x - center[0]) * mammogram.spacing_mm[1], (y - center[1]) * mammogram.spacing_mm[0]


def implant(mammogram, center):
    x, y = grid_mm(mammogram, (0, center[1]))
    depth = np.sqrt(np.maximum(1 - (x / 30) ** 2 - (y / 45) ** 2, 0))
    return np.where(depth > 0, 225 + 25 * depth, mammogram.pixels)


def saturated_disc(mammogram, center):
    return np.where(np.hypot(*grid_mm(mammogram, center)) < 14, 255, mammogram.pixels)


def clip(mammogram, center):
    x, y = grid_mm(mammogram, center)
    return np.where((np.abs(x + y) < 0.7) & (np.abs(x - y) < 4), 255, mammogram.pixels)


def skin_marker(mammogram, center):
    return np.where(np.hypot(*grid_mm(mammogram, center)) < 1.1, 255, mammogram.pixels)


def paddle_edge(mammogram, center):
    x, _ = grid_mm(mammogram, center)
    return mammogram.pixels * (1 - 0.2 * (x > 0) + 0.25 * np.exp(-((x / 0.4) ** 2)))


def dead_row(mammogram, center):
    pixels = mammogram.pixels.copy()
    pixels[round(center[1])] = 0
    return pixels


def white_columns(mammogram, center):
    pixels = mammogram.pixels.copy()
    pixels[:, round(center[0]) : round(center[0]) + 2] = 255
    return pixels


def dead_pixels(mammogram, _):
    pixels, rng = mammogram.pixels.copy(), np.random.default_rng(0)
    pixels.flat[rng.integers(pixels.size, size=300)] = rng.choice([0, 255], 300)
    return pixels


def disturbed(mammogram, disturb, center):
    pixels = disturb(mammogram, center).round().clip(0, 255).astype(np.uint8)
    return load_method("speck-net")(replace(mammogram, pixels=pixels)), pixels != mammogram.pixels


@pytest.mark.slow
@pytest.mark.parametrize(
    "disturb", [implant, saturated_disc, clip, skin_marker, paddle_edge, dead_row, white_columns, dead_pixels]
)
def test_a_clear_breast_gets_no_new_mark(data, disturb):
    for mammogram, _, before in analysed(data, "clear"):
        after, _ = disturbed(mammogram, disturb, np.mean(before.breast, axis=0))
        for mark in after.marks:
            away_px = [np.hypot(*np.subtract(mark.center, old.center)) for old in before.marks]
            assert min(away_px, default=np.inf) * mammogram.spacing_mm[0] < NEAR_MM


@pytest.mark.slow
@pytest.mark.parametrize(
    ("disturb", "kept"),
    [(dead_row, 6), (white_columns, 6), (dead_pixels, 6), (skin_marker, 6), (paddle_edge, 6), (clip, 5)],
)
def test_clusters_keep_their_marks_with_this_on_top_of_them(data, disturb, kept):
    """The one of six that is lost under a clip is a weak spot that the model card states."""
    scores = []
    for mammogram, (label,), _ in analysed(data, "clusters"):
        after, _ = disturbed(mammogram, disturb, label.mean(axis=0))
        scores.append(hit_score(after.marks, label, mammogram.spacing_mm))
    assert sum(score > 0 for score in scores) >= kept


@pytest.mark.slow
@pytest.mark.parametrize("disturb", [implant, saturated_disc, clip])
def test_what_is_far_away_keeps_its_score(data, disturb):
    compared = 0
    for mammogram, _, before in analysed(data, "clusters") + analysed(data, "clear"):
        after, changed = disturbed(mammogram, disturb, np.mean(before.breast, axis=0))
        away_mm = cv2.distanceTransform((~changed).view(np.uint8), cv2.DIST_L2, 3) * mammogram.spacing_mm[0]
        for cluster in before.clusters[:3]:
            if away_mm[round(cluster.center[1]), round(cluster.center[0])] > 35 and cluster.score > 0.02:
                twin = min(
                    after.clusters, key=lambda each: np.hypot(*np.subtract(each.center, cluster.center))
                )
                assert twin.score == pytest.approx(cluster.score, abs=0.01)
                compared += 1
    assert compared
