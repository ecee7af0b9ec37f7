from dataclasses import replace

import pytest

from models.loader import SHIPPED, ModelError, load_model, save_model
from models.trial import try_model
from pipeline.methods import load_method

NAMES = sorted(path.stem for path in SHIPPED.glob("*.json"))


@pytest.fixture
def folder(tmp_path):
    for name in NAMES:
        save_model(name, load_model(name), tmp_path)
    return tmp_path


def test_a_copy_of_the_shipped_models_passes_and_has_their_hash(folder):
    for name in NAMES:
        try_model(name, folder)
    assert load_method("speck-net", models_dir=folder).model_hash == load_method("speck-net").model_hash


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"weights": b"no ONNX file"}, "cannot be run"),
        ({"weights": load_model("cnn-wavelet").weights}, "cannot be run"),
        ({"parameters": {}}, "lacks score_offset, score_slope"),
    ],
    ids=["damaged", "another model", "without its parameters"],
)
def test_a_wrong_file_with_a_right_hash_is_named(folder, change, message):
    save_model("speck-net-clusters", replace(load_model("speck-net-clusters"), **change), folder)
    with pytest.raises(ModelError, match=rf"speck-net-clusters\.onnx is not the model .*{message}"):
        load_method("speck-net", models_dir=folder)


def test_the_hash_covers_the_polarity_check_when_a_site_has_its_own_anatomy(folder, monkeypatch):
    anatomy = load_model("anatomy")
    save_model("anatomy", replace(anatomy, parameters={"least_breast_logit": -2}), folder)
    method = load_method("speck-net", models_dir=folder)
    before = method.model_hash
    monkeypatch.setattr("pipeline.methods.polarity_model", lambda: replace(anatomy, weights=b"retrained"))
    assert method.model_hash != before
