"""A user's rule runs in the same loop as the reference, compiled if it can be."""

import _thread
import functools
import json
import random
import runpy
import subprocess
import sys
import threading
import time
import warnings

import numba
import numpy as np
import pytest

import rlcourse as rl
from rlcourse.core.messages import Feedback
from rlcourse.core.training import experiment, interpreter

CLIFF = rl.envs.cliff_walking()
SCALE = 1.0


def run_q_learning(update=None, **options):
    return rl.td.q_learning(CLIFF, update=update, **({"episodes": 20, "runs": 3} | options))


def get_best_value(row):
    return np.max(row)


def update_with_helper(Q, s, a, r, s_next, done, alpha, gamma):
    print("a stray print", r)
    Q[s, a] += alpha * ((r if done else r + gamma * get_best_value(Q[s_next])) - Q[s, a])
    return Q


def update_with_library(Q, s, a, r, s_next, done, alpha, gamma, unused=3):
    rl.td.sarsa_update(Q, s, a, r, s_next, np.argmax(Q[s_next]), done, alpha, gamma)


def update_with_global(Q, s, a, r, s_next, done, alpha, gamma):
    Q[s, a] += alpha * (
        (SCALE * r if done else SCALE * r + gamma * get_best_value(Q[s_next])) - Q[s, a]
    )


def build_closure_rule(value=get_best_value):
    def update(Q, s, a, r, s_next, done, alpha, gamma):
        Q[s, a] += alpha * ((r if done else r + gamma * value(Q[s_next])) - Q[s, a])

    return update


def update_with_idioms(Q, s, a, r, s_next, done, alpha, gamma):
    print(f"{r:.2f}", end="")
    row = Q[s_next].tolist()
    value = max(x for x, _ in zip(reversed(row), reversed(range(len(row))), strict=True))
    Q[s, a] += alpha * (r + gamma * value * (1 - float(done)) - Q[s, a])


def update_with_json(Q, s, a, r, s_next, done, alpha, gamma):
    value = json.loads(json.dumps(Q[s_next].max()))
    print(f"{value:.2f}")
    Q[s, a] += alpha * ((r if done else r + gamma * value) - Q[s, a])


@pytest.mark.parametrize(
    "update_rule",
    [
        update_with_helper,
        update_with_library,
        update_with_idioms,
        build_closure_rule(),
        numba.njit(build_closure_rule()),
    ],
)
def test_ordinary_rules_compile_and_match_the_reference(update_rule, capfd):
    result = run_q_learning(update_rule)
    assert result.note == ""
    np.testing.assert_array_equal(result.Q, run_q_learning().Q)
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    "update_rule", [update_with_json, functools.partial(update_with_library, unused=0)]
)
def test_other_rules_give_the_same_result_in_python(update_rule, capfd):
    result = run_q_learning(update_rule)
    np.testing.assert_array_equal(result.returns, run_q_learning().returns)
    out, err = capfd.readouterr()
    assert out == ""
    assert "plain Python" in err
    assert result.note in err


def test_the_note_names_the_line_that_does_not_compile():
    assert (
        "(`value = json.loads(json.dumps(Q[s_next].max()))`)"
        in run_q_learning(update_with_json).note
    )


def test_an_edited_file_does_not_change_a_rule_that_is_already_defined(tmp_path):
    source = "def rule(Q, s, a, r, n, done, alpha, gamma):\n    Q[s, a] = {} if s == 12 else r\n"
    (file := tmp_path / "edited.py").write_text(source.format("7.0"))
    update_rule = runpy.run_path(file)["rule"]
    file.write_text(source.format("9.0"))
    result = run_q_learning(update_rule, max_steps=100)
    assert (result.note, result.Q.max()) == ("", 7)


def test_an_uncompiled_rule_reports_its_reduced_run_count(monkeypatch):
    monkeypatch.setattr(experiment, "PYTHON_STEP_LIMIT", 3000)
    partial_result = run_q_learning(update_with_json, runs=6)
    assert 1 <= partial_result.runs < 6
    assert f"{partial_result.runs} of the 6 runs" in partial_result.note
    np.testing.assert_array_equal(partial_result.Q, run_q_learning(runs=6).Q[: partial_result.runs])
    assert run_q_learning(update_with_json, runs=6, all_runs=True).runs == 6


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_rule_that_changes_meaning_when_compiled_runs_as_python():
    def update_rule(Q, s, a, r, s_next, done, alpha, gamma):
        Q[s, a] += alpha * (r + ~done * gamma * Q[s_next].max() - Q[s, a])

    options = {"episodes": 1, "runs": 1, "max_steps": 50}
    result = run_q_learning(update_rule, **options)
    assert "~done" in result.note
    np.testing.assert_array_equal(
        result.Q, run_q_learning(functools.partial(update_rule), **options).Q
    )


def test_a_changed_global_or_helper_causes_recompilation(monkeypatch):
    before = run_q_learning(update_with_global).Q
    monkeypatch.setitem(globals(), "SCALE", 2.0)
    np.testing.assert_array_equal(run_q_learning(update_with_global).Q, 2 * before)
    monkeypatch.setitem(globals(), "get_best_value", lambda row: 0.0)
    result = run_q_learning(update_with_global, max_steps=100)
    assert result.note == ""
    assert result.Q[:, 36, 0] == pytest.approx(-2, abs=0.01)


def test_a_rule_with_side_effects_is_called_once_per_step():
    calls = []

    def update_rule(*arguments):
        calls.append(arguments[1])
        rl.td.q_learning_update(*arguments)

    assert run_q_learning(update_rule).lengths.sum() == len(calls)


def test_a_late_index_error_reaches_python():
    def update_rule(Q, s, a, r, s_next, done, alpha, gamma):
        Q[s + 1000 * (Q[s, a] < -50), a] += alpha * (r + gamma * Q[s_next].max() - Q[s, a])

    with pytest.raises(IndexError):
        run_q_learning(update_rule, episodes=500)


def test_a_notebook_shows_only_the_line_of_the_rule_that_failed():
    def update_rule(Q, s, a, r, s_next, done, alpha, gamma):
        Q[a, s] += alpha * r

    with pytest.raises(IndexError) as raised:
        run_q_learning(update_rule)
    headline, detail = raised.value._render_traceback_()
    assert headline == "✗ update_rule raised an error."
    assert "(`Q[a, s] += alpha * r`): index 36 is out of bounds" in detail


def test_an_unfinished_rule_points_to_its_exercise():
    def q_learning_update(Q, s, a, r, s_next, done, alpha, gamma):
        raise NotImplementedError()

    with pytest.raises(Feedback, match=r"^○ This needs q_learning_update, which is not written"):
        run_q_learning(q_learning_update)


def test_an_infinite_loop_times_out(monkeypatch):
    def update_rule(Q, s, a, r, s_next, done, alpha, gamma):
        while alpha > 0:
            Q[s, a] += 1

    monkeypatch.setattr(interpreter, "RULE_TIMEOUT_SECONDS", 0.2)
    with pytest.raises(Feedback, match="update_rule did not return"):
        run_q_learning(update_rule)


def test_the_wrong_kind_of_rule_is_refused():
    with pytest.raises(TypeError, match=r"sarsa_update cannot stand for q_learning_update\(Q, s,"):
        run_q_learning(rl.td.sarsa_update)
    with pytest.raises(TypeError, match="must be a function"):
        run_q_learning("q_learning_update")


def test_one_seed_gives_one_result_on_any_number_of_threads():
    one, many = (run_q_learning(runs=70, threads=n) for n in (1, 5))
    np.testing.assert_array_equal(one.Q, many.Q)
    assert len({run.tobytes() for run in one.Q}) == 70
    assert not np.array_equal(one.Q, run_q_learning(runs=70, seed=1).Q)


def test_a_single_long_run_shows_progress_and_can_be_interrupted(capsys):
    def skip_update(Q, s, a, r, s_next, done, alpha, gamma):
        pass

    run_q_learning(skip_update, episodes=1)
    before = threading.active_count()
    threading.Timer(2, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        run_q_learning(skip_update, episodes=10**6, runs=1)  # minutes of work
    assert "Running" in capsys.readouterr().err
    for _ in range(100):
        if threading.active_count() <= before:
            break
        time.sleep(0.05)
    assert threading.active_count() <= before


def test_a_new_process_finds_the_loop_on_disk():
    run_q_learning()
    code = "import rlcourse as rl; rl.td.q_learning(rl.envs.cliff_walking())"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stderr == b""
    )


def test_a_check_imports_neither_numba_nor_matplotlib():
    code = "import sys, rlcourse as rl; rl.check; print({'numba', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_rule_without_effect_is_reported(capsys):
    run_q_learning(lambda Q, s, a, r, s_next, done, alpha, gamma: Q[s, a] + alpha * r, max_steps=9)
    assert "never changed the estimates" in capsys.readouterr().err
    with pytest.raises(Feedback, match="returned nothing"):
        rl.bandits.greedy(rl.envs.testbed(), update=lambda estimate, reward, k: None)
    with pytest.raises(TypeError, match="parameters in order"):
        run_q_learning(lambda Q, s, a, r, s_next, done, gamma, alpha: None)


def test_a_rule_with_its_own_randomness_is_not_compiled():
    def update_rule(Q, s, a, r, s_next, done, alpha, gamma):
        Q[s, a] += alpha * r + (random.random() < 1e-9)

    assert "`seed` does not control" in run_q_learning(update_rule, max_steps=9).note


def test_a_slow_experiment_with_a_failing_answer_stops_early(monkeypatch):
    def q_learning_update(Q, s, a, r, s_next, done, alpha, gamma):
        Q[s, a] -= alpha * (r + gamma * Q[s_next].max() - Q[s, a])

    monkeypatch.setattr(experiment, "OVERDUE_SECONDS", 0.1)
    with warnings.catch_warnings(action="ignore"):
        result = run_q_learning(q_learning_update, episodes=100, runs=200, threads=1)
    assert "fails its check" in result.note
    assert f"{result.runs} of the 200 runs" in result.note
