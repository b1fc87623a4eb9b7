"""What students call in their rules compiles, and gives NumPy's result to the last bit."""

import tracemalloc
from textwrap import indent

import numba
import numpy as np
import pytest
from rule_grammar import load_rule

import rlcourse as rl
from rlcourse.core.jit.rules import NotCompilable, Rule
from rlcourse.core.jit.translation import runtime

# Each line is compiled into one rule, and must give one float.
EXPRESSIONS = """
sum(Q[n, b] * b for b in range(Q.shape[1])[::-1])
next(q for q in Q[n] if q == Q[n].max())
Q[n].max(keepdims=True)[0] + Q.min(axis=1)[n]
max(range(Q.shape[1]), key=lambda b: Q[n, b])
np.inner(np.eye(Q.shape[1])[Q[n].argmax()], Q[n]) + Q[s] @ Q[n]
np.logaddexp.reduce(Q[n])
np.add(Q[n], 1.0, out=np.empty(Q.shape[1]))[a]
Q[Q > 0].sum()
"""


def compile_rule(directory, reference, source):
    rule = load_rule(directory / "rule.py", f"import numpy as np\n{source}")
    return rule, Rule(reference, rule).compile().dispatcher


def test_common_constructs_compile_and_agree(tmp_path):
    lines = (f"Q[0, {i}] = {line}" for i, line in enumerate(EXPRESSIONS.split("\n")[1:-1]))
    source = f"def update(Q, s, a, r, n, done, alpha, gamma):\n{indent('\n'.join(lines), '    ')}"
    rule, machine_code = compile_rule(tmp_path, rl.td.q_learning_update, source)
    for seed in range(20):
        actual, expected = (np.random.default_rng(seed).normal(size=(30, 11)) for _ in range(2))
        with runtime.run_clock(10):
            machine_code(actual, 1, 2, 0.0, 3, False, 0.5, 0.9)
        rule(expected, 1, 2, 0.0, 3, False, 0.5, 0.9)
        np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    "statement",
    [
        "r = np.median(V)",
        "V[s] = (r > 0) + (r or V[s] > 0)",
        "V[s] = np.zeros(2, np.float32)[0]",
        "global total; total = r",
        "V[s] = undefined_name",
    ],
)
def test_a_refusal_names_the_line(tmp_path, statement):
    source = f"def update(V, s, r, s_next, done, alpha, gamma):\n    {statement}\n"
    with pytest.raises(NotCompilable) as raised:
        compile_rule(tmp_path, rl.td.td0_update, source)
    assert f"line 3 (`{statement}`)" in str(raised.value)


def test_sums_have_numpys_last_bits():
    add = numba.njit(lambda values: sum_pairwise(values))
    for length in (*range(20), 127, 128, 129, 255, 1000, 12_345):
        values = np.random.default_rng(length).normal(size=length)
        assert add(values) == np.sum(values)


def test_sets_have_pythons_order():
    order = numba.njit(lambda keys: order_like_set(keys))
    rng = np.random.default_rng(0)
    for length in (1, 4, 5, 19, 20, 77, 400):
        pairs = list(dict.fromkeys(map(tuple, rng.integers(-3, 300, (length, 2)).tolist())))
        assert order(numba.typed.List(pairs)) == list(set(pairs))


sum_pairwise, order_like_set = runtime.sum_pairwise, runtime.order_like_set


@pytest.mark.parametrize("weights", ["q * tau", "q[:]"])
def test_a_result_reuses_only_a_dead_array_and_is_freed(tmp_path, weights):
    source = f"def update(q, tau):\n    w = {weights}\n    return w / w.sum()\n"
    rule, machine_code = compile_rule(tmp_path, rl.bandits.softmax_probs, source)
    q = np.arange(100_000.0)
    tracemalloc.start()
    try:
        result = machine_code(q, 0.5)
        peak_size = tracemalloc.get_traced_memory()[1]
        np.testing.assert_array_equal(result, rule(np.arange(100_000.0), 0.5))
        del result
        final_size = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(q, np.arange(100_000.0))
    assert (round(peak_size / q.nbytes), round(final_size / q.nbytes)) == (1, 0)
