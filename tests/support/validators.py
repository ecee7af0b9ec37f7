"""Three independent validators: dicom3tools checks modules, DCMTK references, and PixelMed templates."""

import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.needs import need_program

PIXELMED = Path("/usr/share/java/pixelmed.jar")
_PIXELMED_MISTAKES = (
    "GeneralSeriesModule/Laterality/: : Missing",  # in a SEG, dciodvfy calls its presence an error
    "PatientOrientation: Incorrect value multiplicity - got 2 but expected 1",  # PS3.6 gives it two
    "DerivationImageSequence/: SharedFunctionalGroupsSequence",  # it is in each frame's own group instead
)
_JAVA_OPTIONS = [
    *(f"-Djdk.xml.xpath{limit}Limit=0" for limit in ("ExprOp", "ExprGrp", "TotalOp")),
    *("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
]


def iod_errors(data):
    lines = _run(["dciodvfy"], [data]).splitlines()
    assert lines, "dciodvfy did not even name the IOD"
    return [line for line in lines if line.startswith(("Error", "Abort"))]


def dsrdump_errors(data):
    lines = _run(["dsrdump"], [data]).splitlines()
    complaints = [line for line in lines if line.startswith(("E:", "F:", "W:"))]
    return [line for line in complaints if "template constraints not yet supported" not in line]


def dcmpschk_errors(data):
    output = _run(["dcmpschk"], [data])
    return [] if "Test passed" in output else output.splitlines()


def pixelmed_errors(files):
    """A list for each file. It knows reports and segmentations, but no presentation state or capture."""
    if not PIXELMED.exists():
        pytest.skip("PixelMed is not installed")
    source = Path(__file__).with_name("Validate.java")
    output = _run(["java", *_JAVA_OPTIONS, "-cp", PIXELMED, source], files)
    verdicts = output.split("=== ")[1:]
    assert len(verdicts) == len(files), output
    return list(map(_errors_in, verdicts))


def _errors_in(verdict):
    if "Root Template Validation Complete" not in verdict and "Found Segmentation IOD" not in verdict:
        return [verdict]
    errors = [line for line in verdict.splitlines() if line.startswith("Error") or "illegal" in line]
    return [line for line in errors if not any(mistake in line for mistake in _PIXELMED_MISTAKES)]


def _run(command, files):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.dcm") for number in range(len(files))]
        for path, data in zip(paths, files, strict=True):
            path.write_bytes(data)
        command = [need_program(command[0]), *command[1:], *paths]
        done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False)
    assert done.returncode >= 0, f"{command[0]} crashed"
    return done.stdout.decode("latin-1")
