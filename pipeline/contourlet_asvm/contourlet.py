"""The contourlet transform: a Laplacian pyramid, and a directional filter bank on each band-pass level.

Do and Vetterli, IEEE Trans Image Process 14(12), 2005. The filter bank is critically sampled and made of
ladder steps (Phoong, Kim, Vaidyanathan and Ansari, 1995). It works in place: a sub-band is a strided
view of its level, so a coefficient stays at the pixel that it describes.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

_PERIOD = 4  # of the sub-bands' lattices, in a level's pixels
_HALF_SAMPLE_TAPS = (0.6261, -0.1794, 0.0688)  # one side of the six-tap "pkva" interpolator

Vector = tuple[int, int]  # x, y


@dataclass(frozen=True, kw_only=True)
class Contourlet:
    low_pass: np.ndarray
    levels: tuple[np.ndarray, ...]  # finest first; read each through `sub_bands`
    shape: tuple[int, int]  # of the image, which is padded to fit the lattices


def decompose(image: np.ndarray, levels: int) -> Contourlet:
    rows, columns = image.shape
    period = _PERIOD << levels
    padding = ((0, -rows % period), (0, -columns % period))
    smooth: np.ndarray = np.pad(np.asarray(image, np.float32), padding, mode="symmetric")
    bands = []
    for _ in range(levels):
        coarser = cv2.pyrDown(smooth)
        band = smooth - cv2.pyrUp(coarser)
        for part, u, v, odd in _splits(band):
            _lift(part, _predictor(u, v), odd, -1.0)
            _lift(part, _predictor(u, v), ~odd, 0.5)
        bands.append(band)
        smooth = coarser
    return Contourlet(low_pass=smooth, levels=tuple(bands), shape=(rows, columns))


def reconstruct(transform: Contourlet) -> np.ndarray:
    smooth = transform.low_pass
    for level in reversed(transform.levels):
        band = level.copy()
        for part, u, v, odd in reversed(_splits(band)):
            _lift(part, _predictor(u, v), ~odd, -0.5)
            _lift(part, _predictor(u, v), odd, 1.0)
        smooth = band + cv2.pyrUp(smooth)
    return smooth[: transform.shape[0], : transform.shape[1]]


def sub_bands(level: np.ndarray) -> list[np.ndarray]:
    """Writable views of the eight sub-bands, by the angle of the lines that they hold.

    Angles run from +x toward +y. The borders are at slopes 0, 1/2, 1, 2, infinity, -2, -1 and -1/2.
    """
    return [
        level[1::2, 0::4],
        level[1::2, 2::4],
        level[3::4, 1::2],
        level[1::4, 1::2],
        level[0::4, 0::2],
        level[2::4, 0::2],
        level[0::2, 3::4],
        level[0::2, 1::4],
    ]


def _splits(level: np.ndarray) -> list[tuple[np.ndarray, Vector, Vector, np.ndarray]]:
    """The tree of two-channel splits: the samples, the lattice of one half, and where the other half is."""
    odd_row = (np.arange(level.shape[0]) % 2 == 1)[:, None]
    odd_column = (np.arange(level.shape[1]) % 2 == 1)[None, :]
    half_row, half_column = odd_row[: level.shape[0] // 2], odd_column[:, : level.shape[1] // 2]
    return [
        (level, (1, 1), (1, -1), odd_row ^ odd_column),  # two fans
        (level, (2, 0), (0, 2), odd_row),  # each into two quadrants
        (level[0::2, 0::2], (1, 0), (1, -2), half_row),  # each of the four at its middle slope
        (level[1::2, 1::2], (1, 0), (1, 2), half_row),
        (level[0::2, 1::2], (0, 1), (-2, 1), half_column),
        (level[1::2, 0::2], (0, 1), (2, 1), half_column),
    ]


@cache
def _predictor(u: Vector, v: Vector) -> np.ndarray:
    """A Hilbert transformer along `u` times one along `v`: its response is sign(w.u) sign(w.v)."""
    steps = np.arange(len(_HALF_SAMPLE_TAPS)) + 0.5
    taps = np.abs(_HALF_SAMPLE_TAPS)  # modulated by (-1)^n, an interpolator's taps take one sign a side
    steps, taps = np.r_[-steps, steps], np.r_[-taps, taps]
    reach = 2 * len(_HALF_SAMPLE_TAPS) - 1
    kernel = np.zeros((2 * reach + 1,) * 2, np.float32)
    x, y = (np.add.outer(steps * a, steps * b).astype(int) + reach for a, b in zip(u, v, strict=True))
    kernel[y, x] = -np.outer(taps, taps)
    return kernel


def _lift(samples: np.ndarray, predictor: np.ndarray, where: np.ndarray, gain: float) -> None:
    """Adds to one half what the other predicts. Mirroring keeps the halves apart, so it can be undone."""
    predicted = cv2.filter2D(samples, -1, gain * predictor, borderType=cv2.BORDER_REFLECT_101)
    predicted *= where
    samples += predicted
