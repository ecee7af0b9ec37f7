"""What the fitness check says of sound and of damaged images, and what it costs.

python -m benchmarks.fitness [SPLIT]
"""

import sys
import time
from collections import Counter
from collections.abc import Iterable

import numpy as np

from node.batch.evaluate.labels import read_labels
from pipeline.anatomy import find_anatomy
from pipeline.fitness import judge_fitness
from pipeline.methods import load_method
from pipeline.names import DEFAULT_METHOD, MethodName
from pipeline.records import Mammogram, NotAnalyzableError
from tests.support.damage import FURTHER_KINDS, MAIN_KINDS, UNSEEN_KINDS, damaged
from tests.support.needs import need_data

VERDICTS = ("refused", "partly searched", "passed")
TIMED_EVERY = 25


def main(split: str = "test") -> None:
    data = need_data()
    images = [image for name in ("labels.jsonl", "more.jsonl") for image in read_labels(data / name, split)]
    print("| Images |", " | ".join(VERDICTS), "|")
    for name in dict.fromkeys(image.set for image in images):
        _print_row(f"sound, {name}", (image.load() for image in images if image.set == name))
    aimed = [(image.load(), np.mean(image.clusters[0], axis=0)) for image in images if image.clusters]
    for damage in MAIN_KINDS + FURTHER_KINDS + UNSEEN_KINDS:
        _print_row(damage.__name__, (damaged(mammogram, damage, aim) for mammogram, aim in aimed))
    timed = [image.load() for image in images[::TIMED_EVERY]]
    for method in MethodName:
        check, whole = np.sum([_seconds(method, mammogram) for mammogram in timed], axis=0)
        print(f"{method}: {1000 * check / len(timed):.1f} ms an image, {check / whole:.1%} of the CPU time")


def _print_row(name: str, mammograms: Iterable[Mammogram]) -> None:
    counts = Counter(map(_verdict, mammograms))
    print(f"| {name} |", " | ".join(str(counts[verdict]) for verdict in VERDICTS), "|", flush=True)


def _verdict(mammogram: Mammogram) -> str:
    try:
        anatomy = find_anatomy(mammogram, load_method(DEFAULT_METHOD).models["anatomy"])
        return "partly searched" if judge_fitness(mammogram, anatomy) else "passed"
    except NotAnalyzableError:
        return "refused"


def _seconds(name: MethodName, mammogram: Mammogram) -> tuple[float, float]:
    """Of the check, and of the whole method."""
    method = load_method(name)
    anatomy = find_anatomy(mammogram, method.models["anatomy"])
    started = time.process_time()
    judge_fitness(mammogram, anatomy)
    checked = time.process_time()
    method(mammogram)
    return checked - started, time.process_time() - checked


if __name__ == "__main__":
    main(*sys.argv[1:])
