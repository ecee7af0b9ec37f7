"""Times the decoding of one mammogram in each lossless syntax, beside pydicom with whichever plug-ins it finds.

    python -m benchmarks.decoding [DICOM_FILE]

pylibjpeg-libjpeg is under the GPL and is no dependency. To compare with it, install it somewhere else:

    pip install --no-deps --target /tmp/peers pylibjpeg pylibjpeg-libjpeg pylibjpeg-openjpeg pylibjpeg-rle
    PYTHONPATH=/tmp/peers python -m benchmarks.decoding
"""

import io
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from pydicom import uid
from pydicom.pixels import get_decoder, pixel_array

from node.cli.demo.phantom import generate_view, wrap_pixels
from node.dicom.pixels import DicomFile
from tests.support.dicom_files import changed, to_bytes

REPEATS = 3
SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    uid.JPEGLosslessSV1,
    uid.JPEGLSLossless,
    uid.JPEG2000Lossless,
    uid.RLELossless,
)


def decoders(data: bytes, syntax: uid.UID) -> dict[str, Callable[[], np.ndarray]]:
    def with_plugin(name: str) -> np.ndarray:
        return pixel_array(io.BytesIO(data), decoding_plugin=name)

    plugins = get_decoder(syntax).available_plugins if syntax.is_compressed else ("",)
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
    dataset = changed(wrap_pixels(pixels, "L", "MLO", spacing_mm=0.07), BitsStored=16, HighBit=15)
    for syntax in SYNTAXES:
        for name, decode in decoders(to_bytes(dataset, syntax), syntax).items():
            print(f"{syntax.keyword:24} {name:20} {best_milliseconds(decode, pixels):7.1f} ms", flush=True)


if __name__ == "__main__":
    main()
