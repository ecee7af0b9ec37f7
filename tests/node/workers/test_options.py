import pytest

from node.settings.base import SettingsError
from node.settings.file import load_settings
from node.workers.options import analysis_options
from pipeline.methods import load_method


def settings_with(tmp_path, threshold):
    (tmp_path / "node.toml").write_text(f"[analysis]\nthreshold = {threshold}\n")
    return load_settings(tmp_path / "node.toml")


def test_a_threshold_holds_for_the_method_that_it_was_measured_on(tmp_path):
    settings = settings_with(tmp_path, 0.42)
    options = analysis_options(settings)
    assert load_method(options.method, options.operating_point).threshold == 0.42
    assert analysis_options(settings, method="cnn-wavelet").operating_point == "balanced"


@pytest.mark.parametrize("threshold", ["0", "42", "nan", "true", '"high"'])
def test_a_threshold_is_a_score(tmp_path, threshold):
    with pytest.raises(SettingsError, match=r"analysis\.threshold"):
        settings_with(tmp_path, threshold)
