"""Makes DICOM files as senders do: from labelled pictures, with odd values, in every lossless syntax."""

import copy
import io
import zlib

import cv2
import imagecodecs
import numpy as np
import pydicom
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

from node.cli.demo.phantom import wrap_pixels
from node.dicom.encoding import encode

ENCODERS = {
    uid.JPEGLosslessSV1: lambda pixels: imagecodecs.jpeg8_encode(
        pixels, lossless=True, predictor=1, bitspersample=8 * pixels.itemsize
    ),
    uid.JPEGLossless: lambda pixels: imagecodecs.jpeg8_encode(
        pixels, lossless=True, predictor=6, bitspersample=8 * pixels.itemsize
    ),
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.JPEG2000Lossless: lambda pixels: imagecodecs.jpeg2k_encode(
        pixels, codecformat="j2k", reversible=True
    ),
    uid.HTJ2KLossless: lambda pixels: imagecodecs.htj2k_encode(pixels, reversible=True),
    uid.HTJ2KLosslessRPCL: lambda pixels: imagecodecs.htj2k_encode(pixels, reversible=True),
}


def wrap_picture(path, side, view, spacing_mm, *, seed=0):
    """An 8-bit picture as a For Presentation mammogram. Those of one seed form one study."""
    pixels = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE).astype(np.uint16) << 4
    return wrap_pixels(pixels, side, view, seed=seed, spacing_mm=spacing_mm)


def changed(dataset, pixels=None, **values):
    """A copy with other pixels or values. None removes an attribute."""
    dataset = copy.deepcopy(dataset)
    if pixels is not None:
        dataset.Rows, dataset.Columns = pixels.shape
        dataset.add_new("PixelData", "OW" if pixels.itemsize == 2 else "OB", pixels.tobytes())
    for keyword, value in values.items():
        dataset.pop(keyword, None)
        if value is not None:
            setattr(dataset, keyword, value)
    return dataset


def code(value, scheme="SCT", **more):
    item = Dataset()
    item.update({"CodeValue": value, "CodingSchemeDesignator": scheme, "CodeMeaning": "any", **more})
    return item


def cells_of(dataset):
    return np.frombuffer(dataset.PixelData, f"u{dataset.BitsAllocated // 8}").reshape(
        dataset.Rows, dataset.Columns
    )


def with_stream(dataset, syntax, stream, fragments=1):
    dataset = copy.deepcopy(dataset)
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.add_new("PixelData", "OB", encapsulate([bytes(stream)], fragments_per_frame=fragments))
    dataset["PixelData"].is_undefined_length = True
    return dataset


def to_bytes(dataset, syntax=None):
    """As it is, or from plain pixels into the syntax."""
    if syntax in ENCODERS:
        dataset = with_stream(dataset, syntax, ENCODERS[syntax](cells_of(dataset)))
    elif syntax == uid.RLELossless:
        cells = cells_of(dataset)
        planes = [(cells >> shift).astype(np.uint8) for shift in (8, 0)][-cells.itemsize :]
        segments = [imagecodecs.packbits_encode(plane, axis=1) for plane in planes]
        segments = [segment + b"\0" * (len(segment) % 2) for segment in segments]
        table = np.zeros(16, "<u4")
        table[: len(segments) + 1] = [len(segments), 64, 64 + len(segments[0])][: len(segments) + 1]
        dataset = with_stream(dataset, syntax, table.tobytes() + b"".join(segments))
    elif syntax:
        dataset = changed(
            dataset, cells_of(dataset).byteswap() if syntax == uid.ExplicitVRBigEndian else None
        )
        dataset.file_meta.TransferSyntaxUID = syntax
    buffer = io.BytesIO()
    pydicom.dcmwrite(
        buffer, dataset, enforce_file_format="SOPInstanceUID" in dataset and "SOPClassUID" in dataset
    )
    return buffer.getvalue()


def deflated(body, zeros=0):
    """A deflated file around an encoded dataset, followed by that many zeros."""
    meta = encode({"TransferSyntaxUID": uid.DeflatedExplicitVRLittleEndian})
    compressor = zlib.compressobj(1, wbits=-zlib.MAX_WBITS)
    start = compressor.compress(body) + compressor.flush(zlib.Z_FULL_FLUSH)
    megabyte = compressor.compress(bytes(1 << 20)) + compressor.flush(zlib.Z_FULL_FLUSH)
    return bytes(128) + b"DICM" + meta + start + megabyte * (zeros >> 20) + compressor.flush()


def without_meta(dataset, *, implicit_vr, little_endian=True):
    """As old archives keep it: the bare dataset."""
    bare = Dataset(changed(dataset, None if little_endian else cells_of(dataset).byteswap()))
    bare.__dict__.pop("file_meta", None)
    buffer = io.BytesIO()
    pydicom.dcmwrite(buffer, bare, implicit_vr=implicit_vr, little_endian=little_endian)
    return buffer.getvalue()


def tiny_view(**values):
    """Big enough to be taken for a mammogram, and noisy enough that no codec has it easy."""
    pixels = np.random.default_rng(0).integers(1000, 3000, (131, 113), dtype=np.uint16)
    pixels[:, 70:] = 0
    return changed(wrap_pixels(pixels, "L", "MLO", spacing_mm=0.2), **values)
