"""The names that users choose from. Imports nothing heavy, as the command line reads it at start."""

from enum import StrEnum


class MethodName(StrEnum):
    SPECK_NET = "speck-net"
    CNN_WAVELET = "cnn-wavelet"
    CONTOURLET_ASVM = "contourlet-asvm"


class OperatingPoint(StrEnum):
    SENSITIVE = "sensitive"
    BALANCED = "balanced"
    SPECIFIC = "specific"


DEFAULT_METHOD = MethodName.SPECK_NET
DEFAULT_OPERATING_POINT = OperatingPoint.BALANCED
