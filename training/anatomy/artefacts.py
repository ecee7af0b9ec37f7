"""Draws what lies on a mammogram besides the breast. Pictures are float32 from 0 to 1, changed in place."""

import string

import cv2
import numpy as np

Rng = np.random.Generator


def smooth_field(rng: Rng, shape: tuple[int, ...], knots: int = 4) -> np.ndarray:
    """Varies slowly, by about 1 around zero."""
    coarse = rng.standard_normal((knots, knots), np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def add_labels(rng: Rng, picture: np.ndarray, air: np.ndarray) -> None:
    """Letters, name plates and the film holder's notch, only where there is air."""
    rows, columns = picture.shape
    for _ in range(rng.integers(1, 4)):
        ink = np.zeros(picture.shape, np.uint8)
        x, y = (
            int(rng.uniform(0.3, 1) * columns),
            int(rng.choice([rng.uniform(0, 0.25), rng.random()]) * rows),
        )
        if rng.random() < 0.5:
            size = (rng.uniform(0.04, 0.3) * columns, rng.uniform(0.03, 0.25) * rows)
            angle = rng.choice([0, rng.uniform(-40, 40)])
            cv2.fillPoly(ink, [cv2.boxPoints(((x, y), size, angle)).astype(np.int32)], 255)
        text = "".join(rng.choice(list(string.ascii_uppercase), rng.integers(1, 6)))
        scale, colour = rng.uniform(0.2, 0.8) * rows / 256, 0 if ink.any() else 255
        cv2.putText(ink, text, (x - columns // 10, y), 0, scale, colour, int(rng.integers(1, 3)))
        level = float(rng.choice([1, rng.uniform(0.3, 1), 0], p=[0.5, 0.4, 0.1]))
        picture += (ink > 127) * air * (level - picture)


def add_tape(rng: Rng, picture: np.ndarray) -> None:
    """A translucent band: tape, a scratch, a paddle's edge or a fold of skin."""
    size = np.array(picture.shape[::-1])
    ends = (rng.uniform(-0.1, 1.1, (2, 2)) * size).astype(int)
    if rng.random() < 0.5:
        axis = rng.integers(2)
        ends[1, axis] = ends[0, axis]
    band = np.zeros_like(picture)
    start, end = ends.tolist()
    cv2.line(band, start, end, rng.uniform(-0.08, 0.2), 1 + int(rng.random() ** 2 * size[1] / 14))
    picture += cv2.blur(band, (2, 2))


def add_body(rng: Rng, picture: np.ndarray, tissue: np.ndarray) -> None:
    """A marker, a mass, a device or an implant, inside the tissue."""
    rows, columns = picture.shape
    centre = (int(rng.random() ** 2 * 0.6 * columns), int(rng.uniform(0.2, 0.8) * rows))
    radii = (rng.random() ** 2 * 0.3 * rows * rng.uniform(0.7, 1.3, 2)).astype(int) + 1
    body = np.zeros_like(picture)
    cv2.ellipse(body, centre, radii.tolist(), 0, 0, 360, rng.uniform(0.3, 1), cv2.FILLED)
    picture += cv2.blur(body, (3, 3)) * tissue * (1 - picture)


def obscure_muscle(rng: Rng, picture: np.ndarray, masks: np.ndarray) -> None:
    """Makes the muscle fainter, or lays the texture of glands over it."""
    breast, muscle = masks[..., 0], masks[..., 1]
    if rng.random() < 0.3:
        soft = cv2.blur(muscle, (15, 15))
        inner, outer = muscle * (1 - soft), (1 - muscle) * soft * breast
        step = (picture * inner).sum() / (inner.sum() + 1) - (picture * outer).sum() / (outer.sum() + 1)
        picture -= rng.uniform(0.3, 1) * max(0, step) * soft * breast
    if rng.random() < 0.3:
        texture = (picture - cv2.blur(picture, (21, 21))) * cv2.erode(
            breast - muscle, np.ones((21, 21))
        ).clip(0, 1)
        picture += rng.uniform(0.4, 1.2) * np.roll(texture[::-1], -rng.integers(40), axis=1) * breast


def add_wall_glow(rng: Rng, picture: np.ndarray, breast: np.ndarray) -> None:
    """The bright band that a film often has all along the chest wall. It is no muscle."""
    across = np.arange(picture.shape[1], dtype=np.float32) / (rng.uniform(0.02, 0.12) * picture.shape[1])
    picture += rng.uniform(0.05, 0.35) * np.exp(-(across**2)) * breast * (1 - picture)


def add_abdomen(rng: Rng, picture: np.ndarray, breast: np.ndarray) -> None:
    """The strip of belly that shows at the chest wall below the breast."""
    rows, columns = picture.shape
    covered = np.flatnonzero(breast[:, 1] > 0.5)
    if len(covered) and (below := rows - covered[-1]) > rows / 16:
        widths = rng.uniform(0.02, 0.12) * columns * np.linspace(0, 1, below) ** rng.uniform(0.2, 0.7)
        strip = (widths[:, None] - np.arange(columns)).clip(0, 3) / 3 * (1 - breast[-below:])
        level = picture[covered, 1].mean() * rng.uniform(0.7, 1.3)
        picture[-below:] = np.maximum(picture[-below:], strip * level)


def add_borders(rng: Rng, picture: np.ndarray, masks: np.ndarray) -> None:
    """Clear film or padding along some edges. What it hides is no longer breast."""
    for turns in np.flatnonzero(rng.random(4) < 0.45).tolist():
        edge, mask_edge = np.rot90(picture, turns), np.rot90(masks, turns)
        first, last = rng.uniform(0.004, 0.05) * rng.uniform(0.7, 1.3, 2) * len(edge)
        depth = np.linspace(first, last, edge.shape[1])
        cover = (depth - np.arange(int(depth.max()) + 1)[:, None]).clip(0, 1)
        level = rng.choice([0, 1, rng.uniform(0.6, 1)])
        edge[: len(cover)] += cover * (level - edge[: len(cover)])
        mask_edge[: len(cover)] *= 1 - cover[..., None]


def as_scanned_film(rng: Rng, picture: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Grey air, with both darker and brighter things around it. Returns a new picture."""
    fog = rng.uniform(0.05, 0.4)
    film = (
        fog + (rng.uniform(0.7, 1) - fog) * picture + rng.uniform(0, 0.02) * smooth_field(rng, picture.shape)
    )
    top, left = (rng.uniform((0.1, 0.85), (0.7, 0.97)) * film.shape).astype(int)
    film[top : top + len(film) // 5, left : left + len(film) // 14] = 0
    add_labels(rng, film, 1 - masks[..., 0])
    add_borders(rng, film, masks)
    return film


def breast_free(rng: Rng, shape: tuple[int, int]) -> np.ndarray:
    """An empty exposure, noise, a chart or a test block."""
    picture = np.full(shape, rng.uniform(0, 0.5), np.float32)
    if rng.random() < 0.5:
        picture += smooth_field(rng, shape, 2) * rng.uniform(0, 0.15)
    elif rng.random() < 0.4:
        ramp = np.linspace(0, rng.uniform(0, 0.5), shape[1], dtype=np.float32)
        picture += ramp if rng.random() < 0.7 else cv2.resize(smooth_field(rng, (1, 8), 8), shape[::-1]) / 8
    for _ in range(rng.choice(4, p=(0.6, 0.25, 0.1, 0.05))):
        (top, bottom), (left, right) = np.sort(rng.uniform(-0.2, 1.2, (2, 2)).clip(0, 1) * shape[0]).astype(
            int
        )
        block = picture[top:bottom, left:right]
        block[:] = rng.uniform(0.2, 1) + rng.uniform(0, 0.03) * rng.standard_normal(block.shape)
    if rng.random() < 0.5:
        add_labels(rng, picture, np.ones_like(picture))
    if rng.random() < 0.2:
        add_borders(rng, picture, np.zeros((*shape, 1)))
    if rng.random() < 0.7:
        grain = rng.standard_normal(shape, np.float32) * 10 ** rng.uniform(-3, -0.7)
        picture += cv2.blur(grain, (int(rng.choice([1, 1, 2, 3])),) * 2)
    return picture
