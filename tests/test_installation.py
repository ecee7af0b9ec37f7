"""The product as a user gets it: installed away from the checkout, with no network and no PyTorch."""

import os
import re
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support.needs import need_program

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow

# Loaded by every Python in the new environment, the workers included.
GUARD = """\
import sys

def guard(event, arguments):
    if event == "import" and arguments[0].partition(".")[0] in {"torch", "sklearn", "distributed", "s3fs"}:
        raise SystemExit(f"imported {arguments[0]}, which a plain install lacks")
    if event in {"socket.connect", "socket.sendto"} and isinstance(arguments[1], tuple):
        assert arguments[1][0] == "127.0.0.1", f"reached for {arguments[1]}"
    if event == "socket.getaddrinfo":
        assert arguments[0] in {"127.0.0.1", "0.0.0.0", None}, f"looked up {arguments[0]}"

sys.addaudithook(guard)
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo(tmp_path, source):
    if source == "wheel":
        run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists() and need_program("git"):
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this copy is not a git checkout")
    home = tmp_path / "environment"
    venv.create(home, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": home}))
    # The dependencies are borrowed, so that nothing is downloaded. A folder named in a .pth file has its own
    # .pth files ignored, so the checkout stays out of sight.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run(
        home / "bin/python",
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
        "-I",
        package,
    )
    (packages / "sitecustomize.py").write_text(GUARD)
    elsewhere = {"cwd": tmp_path, "env": {"PATH": os.defpath}, "stdin": subprocess.DEVNULL}
    assert run(home / "bin/python", "-c", "import models; print(models.__file__)", **elsewhere).startswith(
        str(home)
    )

    output = run(home / "bin/mammonode", "demo", **elsewhere)
    assert re.findall(r"dcm +(\w+): Cluster 1", output) == ["LCC", "LMLO"]
    assert output.count("no cluster marked") == 2
    (folder,) = (tmp_path / "mammonode-demo").iterdir()
    assert str(folder / "pacs") in output and len(list(folder.glob("pacs/*.dcm"))) == 6
    assert len(list(folder.glob("pictures/*.png"))) == 4
