"""The adaptive SVM: Bayesian optimisation of its two settings, and incremental training."""

from dataclasses import dataclass

import numpy as np
import onnx
import optuna
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from pipeline.scoring import auc

SEARCH_RANGE = (1e-3, 1e3)
BOUNDARY = 1.2  # samples whose margin is under this lie near the hyperplane, or on its wrong side
ROUND_SAMPLES = 4000  # it bounds the support vectors, and so the model's size and time


@dataclass(frozen=True, kw_only=True)
class Settings:
    box_constraint: float
    kernel_scale: float

    def kernel(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return rbf_kernel(a, b, gamma=self.kernel_scale**-2)


@dataclass(frozen=True, kw_only=True)
class Svm:
    settings: Settings
    vectors: np.ndarray
    weights: np.ndarray
    bias: float

    def decision_function(self, features: np.ndarray) -> np.ndarray:
        parts = np.array_split(features, len(features) // ROUND_SAMPLES + 1)
        return (
            np.concatenate([self.settings.kernel(p, self.vectors) @ self.weights for p in parts]) + self.bias
        )


def plain_settings(features: np.ndarray) -> Settings:
    """scikit-learn's defaults."""
    return Settings(box_constraint=1.0, kernel_scale=float(np.sqrt(features.shape[1] * features.var())))


def fit_once(
    features: np.ndarray, is_speck: np.ndarray, settings: Settings, weights: np.ndarray | None = None
) -> Svm:
    # One matrix product makes the kernel many times faster than libsvm does.
    fitted = SVC(C=settings.box_constraint, kernel="precomputed", max_iter=200_000)
    fitted.fit(settings.kernel(features, features), is_speck, weights)
    return Svm(
        settings=settings,
        vectors=features[fitted.support_],
        weights=fitted.dual_coef_[0].astype(np.float32),
        bias=float(fitted.intercept_[0]),
    )


def optimise(features: np.ndarray, is_speck: np.ndarray, *, trials: int, seed: int) -> Settings:
    """The settings with which a fit to the first samples best ranks the last. Order them by patient."""
    fit, check = np.array_split(np.arange(len(features)), 2)

    def held_out_auc(trial: optuna.Trial) -> float:
        drawn = {
            name: trial.suggest_float(name, *SEARCH_RANGE, log=True) for name in Settings.__annotations__
        }
        scores = fit_once(features[fit], is_speck[fit], Settings(**drawn)).decision_function(features[check])
        return auc(scores[is_speck[check]], scores[~is_speck[check]])

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(held_out_auc, n_trials=trials)
    return Settings(**study.best_params)


def fit_incrementally(
    features: np.ndarray, is_speck: np.ndarray, settings: Settings, rng: np.random.Generator
) -> Svm:
    """Takes the samples a batch at a time. Of old and new, those near the hyperplane go to the next round."""
    old, *batches = np.array_split(np.arange(len(features)), -(-len(features) // ROUND_SAMPLES))
    svm = fit_once(features[old], is_speck[old], settings)
    for new in batches:
        rows = np.concatenate([old, new])
        margins = svm.decision_function(features[rows]) * np.where(is_speck[rows], 1, -1)
        # Of too many, a random share goes on: the nearest alone would leave out those that hold the margin.
        near = rng.permutation(rows[margins < BOUNDARY])[:ROUND_SAMPLES]
        weights = np.where(np.isin(near, old), likeness(features[old], features[new], settings), 1.0)
        svm, old = fit_once(features[near], is_speck[near], settings, weights), near
    return svm


def likeness(old: np.ndarray, new: np.ndarray, settings: Settings) -> float:
    """The cosine between two samples' means in the kernel's space: 1 if they are distributed alike."""
    between, within_old, within_new = (
        settings.kernel(*p).mean() for p in ((old, new), (old, old), (new, new))
    )
    return float(between / np.sqrt(within_old * within_new))


def export_svm(svm: Svm, mean: np.ndarray, scale: np.ndarray) -> bytes:
    """Scaling and decision function as matrix products, which ONNX Runtime's own SVM operator is not."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        svm (float[n, {len(mean)}] features) => (float[n] decision) {{
            centred = Sub(features, mean)
            scaled = Div(centred, scale)
            own = ReduceSumSquare <axes = [1]> (scaled)
            cross = Gemm <alpha = 2.0, beta = -1.0, transB = 1> (scaled, vectors, theirs)
            exponent = Sub(cross, own)
            kernel = Exp(exponent)
            total = MatMul(kernel, weights)
            decision = Add(total, bias)
        }}""")
    vectors = svm.vectors / svm.settings.kernel_scale
    constants = {
        "mean": mean,
        "scale": scale * svm.settings.kernel_scale,
        "vectors": vectors,
        "theirs": (vectors**2).sum(axis=1),
        "weights": svm.weights,
        "bias": svm.bias,
    }
    for name, value in constants.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value, np.float32), name))
    return model.SerializeToString()
