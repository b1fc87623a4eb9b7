import sys
import threading
import time

import numpy as np
import pytest
from answers.td import build_sarsa_loop
from IPython.core.interactiveshell import InteractiveShell

import rlcourse as rl
from rlcourse.checks import probe
from rlcourse.checks.frequencies import FALSE_POSITIVE_RATE, is_implausible
from rlcourse.lessons.registry import EXERCISES

GAMMA = 0.9


def get_diagnosis(answer, name="td0_update"):
    with pytest.raises(AssertionError) as failure:
        rl.check(answer, name)
    return str(failure.value)


def test_a_pass_is_one_line_with_no_value_and_no_stderr(capsys, recwarn):
    def td0_update(V, s, r, s_next, done, alpha, gamma):
        print("chatter", file=sys.stderr)
        np.ones(1) / 0
        V[s] += alpha * (r + gamma * V[s_next] * (not done) - V[s])

    assert rl.check(td0_update) is None
    assert capsys.readouterr() == ("✓ td0_update is right on all 72 cases.\n", "")
    assert not recwarn


def test_the_numbers_in_a_diagnosis_are_those_of_its_case():
    def q_learning_update(Q, s, a, r, s_next, done, alpha, gamma):
        Q[s, a] += alpha * (r + gamma * Q[s_next].max() - Q[s, a])

    lines = get_diagnosis(q_learning_update, None).splitlines()
    assert lines[:2] == [
        "✗ q_learning_update is right on ordinary steps, and wrong when the episode ends.",
        "  Likely cause: it bootstraps from the terminal state. "
        "When done is True, the target is just r.",
    ]
    # 1 + 0.5 (−1 − 1) = 0, and 1 + 0.5 (−1 + 0.9 × 3 − 1) = 1.35
    assert lines[3:] == [
        "  Q[1, 0] = 1.0, r = -1.0, done = True, alpha = 0.5, gamma = 0.9, Q[s_next] = [3.0, 2.0]",
        "  expected Q[1, 0] = 0.0, got 1.35",
    ]


def test_an_unknown_mistake_gets_no_cause():
    def update_table(V, s, r, s_next, done, alpha, gamma):
        V[s] += alpha * (2 * r + gamma * V[s_next] * (not done) - V[s])

    assert "Likely cause" not in get_diagnosis(update_table)
    assert "expected V[" in get_diagnosis(update_table)


def raise_not_implemented(V, s, r, s_next, done, alpha, gamma):
    raise NotImplementedError()


def update_then_raise(V, s, r, s_next, done, alpha, gamma):
    V[s] += alpha * r
    raise NotImplementedError()


def return_new_table(V, s, r, s_next, done, alpha, gamma):
    V = V.copy()
    V[s] += alpha * (r + gamma * V[s_next] * (not done) - V[s])
    return V


def use_global_gamma(V, s, r, s_next, done, alpha, gamma):
    V[s] += alpha * (r + GAMMA * V[s_next] * (not done) - V[s])


def truncate_value(V, s, r, s_next, done, alpha, gamma):
    V[s] = int(V[s] + alpha * (r + gamma * V[s_next] * (not done) - V[s]))


def write_nan(V, s, r, s_next, done, alpha, gamma):
    print("target is", np.nan)
    V[s] = np.nan


def write_out_of_range(V, s, r, s_next, done, alpha, gamma):
    V[s + 100] = r


@pytest.mark.parametrize(
    ("answer", "expected_text"),
    [
        (update_then_raise, "Delete line"),
        (return_new_table, "returns a new table"),
        (lambda V, s, r, s_next, done, alpha, gamma: r, "never writes into V"),
        (use_global_gamma, "never uses its argument gamma"),
        (truncate_value, "down to integers"),
        (write_nan, "got nan"),
        (write_nan, "it printed:\n    target is nan"),
        (write_out_of_range, "(`V[s + 100] = r`): index"),
        (lambda V, s: None, "cannot be called as td0_update(V, s, r, s_next, done, alpha, gamma)"),
        (lambda *_: sys.exit(), "SystemExit"),
        (lambda *_: input(), "cannot answer input()"),
        (lambda *_: (lambda f: f(f))(lambda f: f(f)), "RecursionError"),
        (lambda V, *_: V.__setitem__(0, V), "Is a sum or a maximum missing?"),
        (3.0, "needs the function itself"),
    ],
)
def test_generic_mistakes_are_diagnosed(answer, expected_text):
    assert expected_text in get_diagnosis(answer)


def test_changing_an_input_is_named():
    def update_table(Q, s, a, r, s_next, probs_next, done, alpha, gamma):
        probs_next *= Q[s_next]
        Q[s, a] += alpha * (r + gamma * probs_next.sum() * (not done) - Q[s, a])

    assert "changes its argument probs_next" in get_diagnosis(update_table, "expected_sarsa_update")


@pytest.mark.parametrize("bug", ["lazy", "hopeful"])
def test_the_action_at_a_time_limit_is_judged_though_it_is_never_taken(bug):
    assert "choices of a_next when time had run out" in get_diagnosis(
        build_sarsa_loop(bug), "sarsa_loop"
    )


def test_the_headline_names_the_first_failing_situation():
    def update_table(Q1, Q2, s, a, r, s_next, done, alpha, gamma):
        Q1[s, a] += alpha * (r + gamma * Q2[s_next].max() * (not done) - Q1[s, a])

    assert "and wrong on ordinary steps" in get_diagnosis(update_table, "double_q_update")


def test_an_overwritten_index_is_noticed():
    def update_table(Q, s, a, r, s_next, done, alpha, gamma):
        a = Q[s_next].argmax()
        Q[s, a] += alpha * (r + gamma * Q[s_next, a] * (not done) - Q[s, a])

    assert "wrong entry of Q" in get_diagnosis(update_table, "q_learning_update")


def test_an_unwritten_answer_gets_a_one_line_message():
    assert (
        get_diagnosis(raise_not_implemented)
        == "○ td0_update is not written yet. For help: rl.hint(td0_update)"
    )


def test_a_misspelt_name_gets_a_suggestion():
    assert "Did you mean sarsa_update?" in get_diagnosis(raise_not_implemented, "sarsa_updat")


def print_forever(*_):
    while True:
        print("again")


def suppress_interrupts_forever(*_):
    while True:
        try:  # noqa: SIM105
            sum(range(20))
        except:  # noqa: E722
            pass


@pytest.mark.parametrize("answer", [print_forever, suppress_interrupts_forever])
def test_an_infinite_loop_times_out_in_any_thread(answer, monkeypatch):
    monkeypatch.setattr(probe, "TIMEOUT_SECONDS", 0.1)
    messages = []
    thread = threading.Thread(target=lambda: messages.append(get_diagnosis(answer)), daemon=True)
    thread.start()
    thread.join(60)
    assert "never ends" in messages[0]
    assert "never ends" in get_diagnosis(answer)
    time.sleep(0.2)  # no stray exception arrives afterwards


def test_ipython_shows_the_diagnosis_without_a_traceback(capsys):
    shell = InteractiveShell.instance(user_ns={"rl": rl, "f": return_new_table})
    shell.run_cell("rl.check(f, 'td0_update')")
    InteractiveShell.clear_instance()
    note = "  To watch it go wrong, step by step: rl.step_through(td0_update)"
    unwrapped = capsys.readouterr().out.strip().replace("\n    ", " ")
    assert unwrapped == f"{get_diagnosis(return_new_table)}\n{note}"


def test_a_long_diagnosis_is_shown_wrapped_between_words():
    start = "  " + "word " * 16  # six characters short of the width
    suffixes = ["fits.", "well-known", "Q[0] = 1.5", "`e *= x` does", "x" * 100]
    message = "\n".join(start + suffix for suffix in suffixes)
    error = rl.CheckFailed(message)
    wrapped_lines = [line for suffix in suffixes[1:] for line in (start.rstrip(), f"    {suffix}")]
    assert error._render_traceback_() == [f"{start}fits.", *wrapped_lines]
    assert str(error) == message


@pytest.mark.parametrize(("n", "p"), [(30, 0.5), (300, 0.02), (700, 0.8), (5000, 0.25)])
def test_the_false_positive_rate_holds_for_the_binomial_distribution(n, p):
    from scipy.stats import binom

    rejected_counts = (
        [k for k in range(n + 1) if is_implausible(k, [p] * n)]
        if n < 1000
        else [k for k in range(1000, 1500) if is_implausible(k, [p] * n)]
    )
    assert binom.pmf(rejected_counts, n, p).sum() < FALSE_POSITIVE_RATE
    assert rejected_counts or n == 30


def test_a_caret_for_a_power_is_explained():
    with pytest.raises(rl.CheckFailed, match=r"a power is written \*\*"):
        rl.check(lambda k, alpha: [(1 - alpha) ^ k], "exponential_weights")


def test_every_update_exercise_declares_that_it_is_an_update_rule():
    declared = {name for name, exercise in EXERCISES.items() if exercise.is_update_rule}
    assert declared == {name for name in EXERCISES if name.endswith("_update")}


def test_an_error_that_contains_the_word_expected_is_not_a_mismatch():
    with pytest.raises(rl.CheckFailed, match="expected 2") as failure:
        rl.check(lambda *_: [a for a, _ in [(1,)]], "td0_update")
    assert not hasattr(failure.value, "__notes__")
