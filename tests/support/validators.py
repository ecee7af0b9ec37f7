"""Three independent validators: dicom3tools checks modules, DCMTK references, and PixelMed templates."""

import re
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
    # PS3.16 2024b spells these as the results do
    'in template concept name ("Failed  ',
    'in template concept name ("Composite Type")',
    'in context group 6035 ("Target content items are related spatially")',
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
    return list(map(_errors_in, _run_java("Validate.java", files)))


def pixelmed_clusters(files):
    """For each CAD SR, the image of every cluster that PixelMed's reader knows as one that it must draw."""
    return [line.split() for line in _run_java("ReadShapes.java", files)]


def _run_java(program, files):
    if not PIXELMED.exists():
        pytest.skip("PixelMed is not installed")
    output = _run(["java", *_JAVA_OPTIONS, "-cp", PIXELMED, Path(__file__).with_name(program)], files)
    answers = output.split("===")[1:]
    assert len(answers) == len(files), output
    return answers


def _errors_in(verdict):
    if "Root Template Validation Complete" not in verdict and "Found Segmentation IOD" not in verdict:
        return [verdict]
    errors = [
        line for line in verdict.splitlines() if re.search("^Error|illegal|different code meaning", line)
    ]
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
