"""The transfer syntaxes that are lossless, and those in which the stream decides."""

from pydicom import Dataset, uid

from node.dicom.values import text

LOSSLESS_SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    uid.ImplicitVRLittleEndian,
    uid.JPEGLSLossless,
    uid.JPEGLosslessSV1,
    uid.JPEGLossless,
    uid.RLELossless,
    uid.JPEG2000Lossless,
    uid.HTJ2KLossless,
    uid.HTJ2KLosslessRPCL,
    uid.DeflatedExplicitVRLittleEndian,
    uid.ExplicitVRBigEndian,
)
MAYBE_LOSSY_SYNTAXES = (
    uid.JPEG2000,
    uid.HTJ2K,
    uid.JPEGLSNearLossless,
    uid.JPEGExtended12Bit,
    uid.JPEGBaseline8Bit,
)


def syntax_of(header: Dataset) -> str:
    """Without a file meta group, the plain syntax of the byte order in which the header was found."""
    stated = text(getattr(header, "file_meta", header), "TransferSyntaxUID")
    return stated or (
        uid.ExplicitVRBigEndian if header.original_encoding[1] is False else uid.ExplicitVRLittleEndian
    )
