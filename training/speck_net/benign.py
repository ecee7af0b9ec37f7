"""Plants what must not be marked: benign bodies and look-alikes. `noise` is the canvas's own at the site."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pipeline.records import Point
from training.simulate.lookalikes import LOOKALIKES
from training.simulate.specks import log_uniform, paste, random_speck
from training.speck_net.canvas import Canvas

LOOKALIKE_SHARES = (0.45, 0.22, 0.08, 0.11, 0.06, 0.06, 0.02)


def plant_benign(canvas: Canvas, site: Point, noise: float, rng: Generator) -> None:
    kind = rng.random()
    if kind < 0.2:
        for _ in range(rng.integers(1, 8)):
            add_coarse(canvas, tuple(site + rng.normal(0, 2.5, 2) / canvas.spacing_mm), noise, rng)
    elif kind < 0.45:
        _plant_scattered(canvas, site, noise, rng)
    elif kind < 0.52:
        _plant_fragments(canvas, site, noise, rng)
    else:
        lookalike = LOOKALIKES[rng.choice(len(LOOKALIKES), p=LOOKALIKE_SHARES)]
        stamp, x, y = lookalike(canvas.spacing_mm, rng), round(site[0]), round(site[1])
        paste(canvas.layer, noise * stamp, x, y)
        paste(canvas.lookalikes, stamp, x, y)


def strew(canvas: Canvas, noise: float, rng: Generator) -> None:
    """Benign dots all over the gland."""
    places = rng.uniform(0, canvas.breast.shape[::-1], (round(log_uniform(rng, 10, 300)), 2))
    places = places[canvas.breast[tuple(places.astype(int).T[::-1])]]
    peak = noise * log_uniform(rng, 5, 16) * canvas.visibility
    canvas.scatter(places, log_uniform(rng, 0.18, 0.4), peak, rng, real=rng.random() < 0.5)


def strew_in_groups(canvas: Canvas, noise: float, rng: Generator) -> None:
    """Fine dots all over the gland, thicker in places and often a few to a lobule, as in adenosis."""
    lobules = rng.uniform(0, canvas.breast.shape[::-1], (round(log_uniform(rng, 120, 700)), 2))
    counts = rng.geometric(rng.uniform(0.5, 0.9), len(lobules))
    spread_px = rng.uniform(1, 3) / canvas.spacing_mm
    places = np.repeat(lobules, counts, axis=0) + rng.normal(0, spread_px, (counts.sum(), 2))
    places = places.clip(0, np.subtract(canvas.breast.shape[::-1], 1))
    places = places[canvas.breast[tuple(places.astype(int).T[::-1])]]
    peak = noise * log_uniform(rng, 3.5, 9) * canvas.visibility
    canvas.scatter(places, log_uniform(rng, 0.15, 0.3), peak, rng, real=rng.random() < 0.3)


def add_coarse(canvas: Canvas, center: Point, noise: float, rng: Generator) -> None:
    width_mm = log_uniform(rng, 1.05, 2.2)
    length_mm = width_mm * rng.uniform(1, 1.4)
    if rng.random() < 0.25:  # the large rods of secretory disease
        width_mm, length_mm = rng.uniform(0.5, 1), rng.uniform(2.5, 5)
    body = replace(random_speck(center, 1, 0, rng), width_mm=width_mm, length_mm=length_mm)
    canvas.draw(body, noise * log_uniform(rng, 14, 80) * width_mm**0.7, rng.uniform(0.03, 0.12), rng)


def _plant_scattered(canvas: Canvas, site: Point, noise: float, rng: Generator) -> None:
    """Without many lone specks, a net would believe a speck only for its company."""
    for place in site + rng.normal(0, 7, (rng.integers(1, 7), 1, 2)) / canvas.spacing_mm:
        width_mm = log_uniform(rng, 0.18, 0.7)
        peak = noise * log_uniform(rng, 10, 80) * width_mm**0.7
        canvas.scatter(place, width_mm, peak, rng, real=rng.random() < 0.5)


def _plant_fragments(canvas: Canvas, site: Point, noise: float, rng: Generator) -> None:
    """One benign body of about a millimetre, in lobes or pieces that each look like a speck."""
    places = site + rng.normal(0, rng.uniform(0.25, 0.45), (rng.integers(2, 5), 2)) / canvas.spacing_mm
    canvas.scatter(places, rng.uniform(0.3, 0.6), noise * log_uniform(rng, 14, 40), rng, real=False)
