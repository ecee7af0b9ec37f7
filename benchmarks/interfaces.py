"""Every way in and every result, on small, usual and extreme inputs: `python -m benchmarks.interfaces`."""

import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Annotated

import httpx
import numpy as np
import typer
from pydicom import Dataset, uid

from benchmarks.analysis import time_and_memory
from benchmarks.figures import heading, row, spread
from benchmarks.peers import storescu
from benchmarks.studies import SPACING_MM, data_folder, full_size_studies, save_as_new
from node.analysis.identity import identify
from node.analysis.image import examine
from node.analysis.outcome import ReportedImage
from node.analysis.results.image import write_image_results
from node.analysis.results.study import write_report
from node.cli.demo.phantom import generate_view
from node.records import STUDY_KINDS, AnalysisOptions, ResultKind
from node.workers.pool import LocalWorkers
from pipeline.names import MethodName
from tests.support.dicom_files import cells_of, changed, to_bytes
from tests.support.needs import MAMMONODE
from tests.support.node import Node
from training.simulate.specks import add_cluster

SYNTAXES = (
    *(uid.ExplicitVRLittleEndian, uid.DeflatedExplicitVRLittleEndian, uid.RLELossless),
    *(uid.JPEGLosslessSV1, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.HTJ2KLossless),
)


def methods(_folder: Path, study: list[Dataset]) -> None:
    usual = study[0]
    pixels = cells_of(usual)
    inputs = {
        "1.5 megapixels": changed(
            usual, pixels[::3, ::3], ImagerPixelSpacing=[3 * SPACING_MM] * 2, PixelSpacing=None
        ),
        "14, the usual": usual,
        "55": changed(
            usual,
            pixels.repeat(2, 0).repeat(2, 1),
            ImagerPixelSpacing=[SPACING_MM / 2] * 2,
            PixelSpacing=None,
        ),
        "14, with 3,000 specks": _crowded(usual),
    }
    heading("Method: CPU time and peak memory", *inputs)
    for method in MethodName:
        row(
            f"`{method}`",
            *(_in_new_worker(to_bytes(each), AnalysisOptions(method=method)) for each in inputs.values()),
        )


def syntaxes(_folder: Path, study: list[Dataset]) -> None:
    heading("Transfer syntax", "File to findings: CPU time and peak memory")
    for syntax in SYNTAXES:
        row(syntax.name, _in_new_worker(to_bytes(study[0], syntax), AnalysisOptions()))


def results(_folder: Path, study: list[Dataset]) -> None:
    cells: dict[ResultKind, list[str]] = {kind: [] for kind in ResultKind}
    for image in (study[0], _crowded(study[0])):
        examined = examine(to_bytes(image), AnalysisOptions())
        outcome, mammogram = examined.analysis.outcome, examined.mammogram
        assert mammogram, outcome.reason
        reported = [ReportedImage(header=identify(view).header, outcome=outcome) for view in study]
        for kind in ResultKind:
            write: Callable[[], object] = partial(write_image_results, [kind], image, mammogram, outcome)
            if kind in STUDY_KINDS:
                write = partial(write_report, kind, reported, None)
            cells[kind].append(f"{1000 * median(_cpu_seconds(write) for _ in range(3)):.0f} ms")
    heading("Result: CPU time for an image, or a study's report", "Usual", "3,000 specks an image")
    for kind, times in cells.items():
        row(f"`{kind}`", *times)


def receiving(folder: Path, study: list[Dataset]) -> None:
    node = Node(folder / "node", roles="receive", web={"enabled": True}).start()
    token = max(node.cli("tokens", "add", "bench", "--role", "sender").stdout.split(), key=len)
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "multipart/related; boundary=b0undary"}

    def stow(files: list[Path]) -> float:
        parts = [
            b"--b0undary\r\nContent-Type: application/dicom\r\n\r\n" + file.read_bytes() for file in files
        ]
        body, started = b"\r\n".join([*parts, b"--b0undary--"]), time.perf_counter()
        url = f"{node.settings.web.address}/dicom-web/studies"
        httpx.post(url, content=body, headers=headers, timeout=300, trust_env=False).raise_for_status()
        return time.perf_counter() - started

    small = generate_view(shape=(440, 320), spacing_mm=0.15)
    batches = [save_as_new([small] * 200, folder / "small"), save_as_new(study, folder / "usual")]
    batches.append(save_as_new([changed(study[0], PixelData=study[0].PixelData * 10)], folder / "large"))
    heading("Receiving", "200 objects of 0.3 MB", "4 of 27 MB", "1 of 273 MB")
    try:
        for name, send in (("C-STORE", partial(storescu, node.port)), ("STOW-RS", stow)):
            row(name, *(spread([send(files) for _ in range(4)][1:], "s") for files in batches))
    finally:
        node.stop()


def commands(folder: Path, study: list[Dataset]) -> None:
    first, *_ = save_as_new(study, folder / "one")
    small = save_as_new([generate_view(shape=(440, 320), spacing_mm=0.15)] * 1000, folder / "many")
    heading("Command", "Seconds")
    for name, arguments in {
        "`analyze`, one usual file": ["analyze", first],
        "`analyze --out`, a usual study": ["analyze", first.parent, "--out", folder / "out"],
        "`analyze --workers 2`, 100 small files": ["analyze", "--workers", "2", *small[:100]],
        "`analyze --workers 2`, 1,000 small files": ["analyze", "--workers", "2", folder / "many"],
        "`evaluate --split test`": ["evaluate", data_folder() / "labels.jsonl", "--split", "test"],
    }.items():
        started = time.perf_counter()
        subprocess.run([*MAMMONODE, *map(str, arguments)], check=True, capture_output=True)  # type: ignore[call-overload]
        row(name, f"{time.perf_counter() - started:.1f}")


def _crowded(image: Dataset) -> Dataset:
    pixels, random = cells_of(image).astype(np.float32), np.random.default_rng(0)
    tissue = np.argwhere(pixels[::16, ::16] > np.percentile(pixels[pixels > 8], 30)) * 16
    for y, x in random.choice(tissue, 150):
        add_cluster(pixels, SPACING_MM, (x, y), random, count=20, peak=400)
    return changed(image, pixels.clip(0, 4095).astype(np.uint16))


def _in_new_worker(data: bytes, options: AnalysisOptions) -> str:
    with tempfile.NamedTemporaryFile() as file, LocalWorkers(1, 600) as worker:
        Path(file.name).write_bytes(data)
        return str(worker.submit(time_and_memory, Path(file.name), options).result())


def _cpu_seconds(run: Callable[[], object]) -> float:
    started = time.process_time()
    run()
    return time.process_time() - started


PARTS = {part.__name__: part for part in (methods, syntaxes, results, receiving, commands)}


def main(only: Annotated[list[str] | None, typer.Option(help=", ".join(PARTS))] = None) -> None:
    (study,) = full_size_studies(1)
    for name in only or PARTS:
        with tempfile.TemporaryDirectory(prefix="mammonode-benchmark-") as folder:
            PARTS[name](Path(folder), study)


if __name__ == "__main__":
    typer.run(main)
