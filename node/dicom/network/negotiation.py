"""Chooses the transfer syntax for each proposed context. Everything is accepted, so that no queue jams."""

from collections.abc import Sequence

from pydicom import uid

# Within a group the sender's order decides, as it knows what it holds. The groups themselves are ranked:
# explicit VR keeps private elements readable, and a lossy syntax must never win against a lossless one.
PREFERENCE = (
    (
        uid.ExplicitVRLittleEndian,
        uid.JPEGLosslessSV1,
        uid.JPEGLossless,
        uid.JPEGLSLossless,
        uid.JPEG2000Lossless,
        uid.RLELossless,
    ),
    (uid.ImplicitVRLittleEndian,),
    (uid.DeflatedExplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL),
)


def choose_syntax(proposed: Sequence[uid.UID]) -> uid.UID:
    def rank(syntax: uid.UID) -> int:
        return next((rank for rank, group in enumerate(PREFERENCE) if syntax in group), len(PREFERENCE))

    return min(proposed, key=rank)
