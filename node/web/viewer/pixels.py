"""Pictures of stored images, in their stored orientation. One thread draws, so memory has one peak."""

from collections import OrderedDict
from dataclasses import dataclass

import cv2
import numpy as np

from node.analysis.grey import calcium_bright
from node.dicom.pixels import DicomFile
from node.errors import NodeError
from node.operate.stored_image import StoredImage
from node.state.store.base import Store
from node.web.recent import Recent
from pipeline.outlines import fill_outline

PREVIEW_PX = 1400
CACHE_BYTES = 256 << 20  # four views from the largest detector
_SAMPLE_PX = 600

Window = tuple[float, float, float]  # the values that become black, nearly white, and white
_NEARLY_WHITE = 220


class NoPictureError(NodeError):
    """The image, or that part of it, cannot be shown."""


@dataclass(frozen=True)
class _Decoded:
    pixels: np.ndarray
    window: Window


class Pictures:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._decoded: OrderedDict[str, _Decoded] = OrderedDict()
        self._previews = Recent[bytes](100)

    def preview(self, image: StoredImage) -> bytes:
        """The whole image, reduced, as a JPEG."""
        _insist_on_picture(image)
        if not (jpeg := self._previews.get(image.sha256)):
            decoded = self._decode(image)
            scale = min(PREVIEW_PX / max(decoded.pixels.shape), 1)
            size = [max(round(extent * scale), 1) for extent in decoded.pixels.shape[::-1]]
            small = cv2.resize(decoded.pixels, size, interpolation=cv2.INTER_AREA)
            grey = _grey(small, decoded.window)
            jpeg = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes()
            self._previews.put(image.sha256, jpeg)
        return jpeg

    def region(self, image: StoredImage, box: tuple[int, int, int, int], *, own_window: bool) -> bytes:
        """Every pixel of a box, as a PNG. Its own window brings out faint specks, and clips none."""
        _insist_on_picture(image)
        decoded, (x, y, width, height) = self._decode(image), box
        part = decoded.pixels[y : y + height, x : x + width]
        if not part.size:
            raise NoPictureError("The region lies outside the image")
        window = decoded.window
        if own_window:
            low, high = max(float(np.percentile(part, 1)), window[0]), float(part.max())
            window = low, low + (high - low) * _NEARLY_WHITE / 255, high
        return cv2.imencode(".png", _grey(part, window))[1].tobytes()

    def _decode(self, image: StoredImage) -> _Decoded:
        decoded = self._decoded.pop(image.sha256, None)
        if decoded is None:
            needed = 2 * image.shape[0] * image.shape[1]
            while (
                self._decoded
                and needed + sum(each.pixels.nbytes for each in self._decoded.values()) > CACHE_BYTES
            ):
                self._decoded.popitem(last=False)
            file = DicomFile.parse(self._store.read(image.file_key, image.sha256))
            if len(file.frames) > 1:
                raise NoPictureError("The image has several frames")
            pixels, _ = calcium_bright(file.frames[0], file.header)
            decoded = _Decoded(pixels, _window(pixels, image))
        self._decoded[image.sha256] = decoded
        return decoded


def _insist_on_picture(image: StoredImage) -> None:
    if image.why_not_shown:
        raise NoPictureError(image.why_not_shown)


def _window(pixels: np.ndarray, image: StoredImage) -> Window:
    """Spans the tissue, which some units put in a narrow band far above the air."""
    step = max(max(pixels.shape) // _SAMPLE_PX, 1)
    sample = pixels[::step, ::step]
    if image.findings:
        outline = tuple((x / step, y / step) for x, y in image.findings.breast)
        tissue = sample[fill_outline(outline, sample.shape)]
    else:
        tissue = sample[sample > 0.9 * sample.min() + 0.1 * sample.max()]
    low, high = np.percentile(tissue if tissue.size else sample, [5, 99.95])
    return (
        max(low - 0.15 * (high - low), float(sample.min())),
        high,
        max(float(pixels.max()), high + 0.1 * (high - low)),
    )


def _grey(pixels: np.ndarray, window: Window) -> np.ndarray:
    """The brightest values are squeezed and not cut off, so that dense specks stay apart."""
    levels = np.interp(
        np.arange(int(pixels.max()) + 1), np.maximum.accumulate(window), (0, _NEARLY_WHITE, 255)
    )
    return np.rint(levels).astype(np.uint8)[pixels]
