"""Finds a method by its name and binds it to its models and an operating point.

A method is the package `pipeline.<name>`, which offers `MODELS`, the names of the models that it
needs, and `analyze(mammogram, models, show_stage, anatomy) -> Findings`. The model that bears the
method's name holds its `operating_points`.
"""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from pathlib import Path

from models.loader import Model, load_model
from models.trial import try_model
from pipeline.anatomy import Anatomy, find_anatomy
from pipeline.fitness import judge_fitness
from pipeline.location.nipple import find_nipple
from pipeline.names import DEFAULT_OPERATING_POINT, MethodName, OperatingPoint
from pipeline.polarity import polarity_model
from pipeline.records import Findings, Mammogram, ShowStage


@dataclass(frozen=True, kw_only=True)
class Method:
    name: MethodName
    operating_point: OperatingPoint | float  # a name, or the threshold itself
    models: Mapping[str, Model]
    analyze: Callable[[Mammogram, Mapping[str, Model], ShowStage | None, Anatomy], Findings]

    @property
    def thresholds(self) -> dict[str, float]:
        """Of all the named operating points."""
        return dict(self.models[self.name].parameters["operating_points"])

    @property
    def threshold(self) -> float:
        point = self.operating_point
        return float(self.thresholds[point] if isinstance(point, str) else point)

    @property
    def model_hash(self) -> str:
        """One SHA-256 over the weights and parameters of every model that touches an image."""
        digests = dict.fromkeys(model.digest for model in (*self.models.values(), polarity_model()))
        return hashlib.sha256("".join(digests).encode()).hexdigest()

    def __call__(self, mammogram: Mammogram, show_stage: ShowStage | None = None) -> Findings:
        """Raises `NotAnalyzableError` for an image that shows no breast or is unfit."""
        anatomy = find_anatomy(mammogram, self.models["anatomy"])
        unsearched = judge_fitness(mammogram, anatomy)
        findings = self.analyze(mammogram, self.models, show_stage, anatomy)
        ranked = sorted(findings.clusters, key=lambda cluster: -cluster.score)
        marked = tuple(replace(cluster, marked=cluster.score >= self.threshold) for cluster in ranked)
        # Under the lowest named threshold a method may leave a cluster's specks out of its list.
        members = (speck for cluster in marked if cluster.marked for speck in cluster.calcifications)
        specks = tuple(dict.fromkeys((*findings.calcifications, *members)))
        findings = replace(findings, clusters=marked, calcifications=specks, unsearched=unsearched)
        return replace(findings, nipple=find_nipple(mammogram, findings))


@cache
def load_method(
    name: MethodName,
    operating_point: OperatingPoint | float = DEFAULT_OPERATING_POINT,
    models_dir: Path | None = None,
) -> Method:
    package = import_module(f"pipeline.{name.replace('-', '_')}")
    models = {model: load_model(model, models_dir) for model in package.MODELS}
    if models_dir:
        for model in models:
            try_model(model, models_dir)
    return Method(name=name, operating_point=operating_point, models=models, analyze=package.analyze)
