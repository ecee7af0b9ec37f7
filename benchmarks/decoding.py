"""Times the decoding of one mammogram in each lossless syntax, beside pydicom with whichever plug-ins it finds.

    python benchmarks/decoding.py [DICOM_FILE]

pylibjpeg-libjpeg is under the GPL and is no dependency. To compare with it, install it somewhere else:

    pip install --no-deps --target /tmp/peers pylibjpeg pylibjpeg-libjpeg pylibjpeg-openjpeg pylibjpeg-rle
    PYTHONPATH=/tmp/peers python benchmarks/decoding.py
"""

import io
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import get_decoder, pixel_array

from node.demo.phantom import generate_view, wrap_pixels
from node.dicom.pixels import DicomFile

REPEATS = 3
ENCODERS = {
    uid.JPEGLosslessSV1: partial(imagecodecs.jpeg8_encode, lossless=True, predictor=1, bitspersample=16),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: partial(imagecodecs.jpeg2k_encode, codecformat="j2k", reversible=True),
}


def encoded(pixels: np.ndarray, syntax: uid.UID) -> bytes:
    dataset = wrap_pixels(pixels, "L", "MLO", spacing_mm=0.07)
    dataset.BitsStored, dataset.HighBit = 16, 15
    if syntax in ENCODERS:
        dataset.add_new("PixelData", "OB", encapsulate([bytes(ENCODERS[syntax](pixels))]))
        dataset["PixelData"].is_undefined_length = True
    if syntax == uid.RLELossless:
        dataset.compress(syntax)
    dataset.file_meta.TransferSyntaxUID = syntax
    buffer = io.BytesIO()
    dataset.save_as(buffer, enforce_file_format=True)
    return buffer.getvalue()


def decoders(data: bytes, syntax: uid.UID) -> dict[str, Callable[[], np.ndarray]]:
    def with_plugin(name: str) -> np.ndarray:
        return pixel_array(io.BytesIO(data), decoding_plugin=name)

    plugins = get_decoder(syntax).available_plugins or ("",)
    peers = {f"pydicom {name}".strip(): partial(with_plugin, name) for name in plugins}
    return {"mammonode": lambda: DicomFile.parse(data).frames[0], **peers}


def best_milliseconds(decode: Callable[[], np.ndarray], expected: np.ndarray) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        pixels = decode()
        times.append(time.process_time() - start)
        if not np.array_equal(pixels, expected):
            raise ValueError("wrong pixels")
    return 1000 * min(times)


def main() -> None:
    if sys.argv[1:]:
        pixels = DicomFile.parse(Path(sys.argv[1]).read_bytes()).frames[0].astype(np.uint16)
    else:
        pixels = generate_view(shape=(4096, 3328), spacing_mm=0.07).pixel_array
    print(f"{pixels.shape[1]} x {pixels.shape[0]} pixels; CPU time from bytes to array, best of {REPEATS}")
    for syntax in (uid.ExplicitVRLittleEndian, *ENCODERS, uid.RLELossless):
        for name, decode in decoders(encoded(pixels, syntax), syntax).items():
            print(f"{syntax.keyword:24} {name:20} {best_milliseconds(decode, pixels):7.1f} ms", flush=True)


if __name__ == "__main__":
    main()
