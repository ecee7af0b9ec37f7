"""The adaptive SVM, each of its two halves alone, and the paper's three baselines, on the same samples."""

from collections.abc import Callable

import numpy as np
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier

from training.contourlet_asvm import svm
from training.contourlet_asvm.samples import Samples
from training.run import TrainingRun

Decide = Callable[[np.ndarray], np.ndarray]  # standardised features to scores, higher for a speck

TRIALS = 30
TREE_SAMPLES = 30_000


def tuned_settings(samples: Samples, run: TrainingRun) -> svm.Settings:
    """Each trial fits as many samples as a round holds; with fewer, too wide a kernel wins."""
    rows = np.sort(_shuffled(samples, run)[: 2 * svm.ROUND_SAMPLES])
    trials = run.scaled(TRIALS, at_least=12)
    return svm.optimise(samples.features[rows], samples.is_speck[rows], trials=trials, seed=run.seed)


def fit_adaptive(samples: Samples, settings: svm.Settings, run: TrainingRun) -> svm.Svm:
    rows = _shuffled(samples, run)
    return svm.fit_incrementally(samples.features[rows], samples.is_speck[rows], settings, run.rng("rounds"))


def fit_rivals(samples: Samples, tuned: svm.Settings, run: TrainingRun) -> dict[str, Decide]:
    """An SVM that is not incremental gets as many samples as one round of the adaptive one holds."""
    rows = _shuffled(samples, run)[:TREE_SAMPLES]
    features, is_speck = samples.features[rows], samples.is_speck[rows]
    one_round = features[: svm.ROUND_SAMPLES], is_speck[: svm.ROUND_SAMPLES]
    plain = svm.plain_settings(features)
    forest = RandomForestClassifier(100, min_samples_leaf=50, random_state=run.seed).fit(features, is_speck)
    boosted = AdaBoostClassifier(n_estimators=100, learning_rate=0.8, random_state=run.seed)
    return {
        "incremental training alone": fit_adaptive(samples, plain, run).decision_function,
        "Bayesian optimisation alone": svm.fit_once(*one_round, tuned).decision_function,
        "plain SVM": svm.fit_once(*one_round, plain).decision_function,
        "random forest": lambda rows: forest.predict_proba(rows)[:, 1],
        "AdaBoost": boosted.fit(features, is_speck).decision_function,
    }


def _shuffled(samples: Samples, run: TrainingRun) -> np.ndarray:
    return run.rng("order").permutation(len(samples.is_speck))
