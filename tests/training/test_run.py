import pytest

from training.run import TrainingRun


@pytest.fixture
def run(tmp_path):
    return TrainingRun(output=tmp_path / "out", checkpoints=tmp_path / "checkpoints", effort=0.01)


def test_a_finished_stage_is_read_back_and_a_broken_off_one_is_done_again(run):
    with pytest.raises(ZeroDivisionError):
        run.stage("sum", lambda: 1 / 0)
    assert run.stage("sum", lambda: [1]) == [1]
    assert run.stage("sum", lambda: 1 / 0) == [1]


def test_random_numbers_follow_from_seed_name_and_index_alone(run):
    other = TrainingRun(output=run.output, checkpoints=run.checkpoints, seed=1)
    draws = [
        each.random() for each in (run.rng("a"), run.rng("a"), run.rng("b"), run.rng("a", 1), other.rng("a"))
    ]
    assert draws[0] == draws[1] and len(set(draws)) == 4


def test_effort_scales_counts_down_to_a_floor(run):
    assert (run.scaled(5000), run.scaled(10), run.scaled(10, at_least=4)) == (50, 1, 4)


def test_a_runs_own_model_takes_the_place_of_the_shipped_one(run):
    assert len(run.model("anatomy").weights) > 1000
    run.save("anatomy", b"new", {})
    assert run.model("anatomy").weights == b"new"
