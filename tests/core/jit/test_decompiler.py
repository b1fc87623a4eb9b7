"""A function that has no source is rebuilt from its bytecode, and then behaves as before."""

import ast
import os

import numpy as np
import pytest
from rule_grammar import capture_outcome, draw_td_arguments, generate_td_rule

import rlcourse as rl
from rlcourse.core.jit.translation.decompiler import decompile
from rlcourse.core.jit.translation.values import Unsupported

RULE_COUNT = 20 * int(os.environ.get("RLCOURSE_TEST_RULES", "5"))


def define_function(source, name="update"):
    scope = {"np": np, "rl": rl}
    exec(source, scope)
    return scope[name]


def rebuild_function(function):
    scope = dict(function.__globals__)
    definition = decompile(function.__code__)
    for node in ast.walk(definition):
        if isinstance(node, ast.If | ast.For | ast.While):
            node.body.append(ast.Pass())
        elif isinstance(node, ast.BinOp) and isinstance(node.left, ast.Constant):
            node.left = ast.Name(f"({ast.unparse(node.left)})")  # unparse would write -1 ** 2
    exec(ast.unparse(definition), scope)
    return scope[function.__name__]


@pytest.mark.filterwarnings("ignore")
def test_random_rules_keep_their_meaning():
    rebuilt_count = 0
    for seed in range(RULE_COUNT):
        source = generate_td_rule(seed)
        rule, rng = define_function(source), np.random.default_rng(seed)
        try:
            rebuilt = rebuild_function(define_function(source))  # with its own globals
        except Unsupported:
            continue
        rebuilt_count += 1
        for _ in range(20):
            V, *others = draw_td_arguments(rng)
            actual, expected = V.copy(), V.copy()
            failures = [
                capture_outcome(f, x, *others) for f, x in ((rebuilt, actual), (rule, expected))
            ]
            if failures[0] is None:
                assert failures[1] is None, source
                np.testing.assert_array_equal(actual, expected, source)
            elif "except" in source:  # Handlers are left out, since Python runs them.
                break
            else:
                assert failures[1] is not None, source
    assert rebuilt_count > RULE_COUNT // 2


def test_a_rule_without_source_is_compiled():
    rule = define_function("""
def update(Q, s, a, r, s_next, done, alpha, gamma):
    best = max(q for q in Q[s_next] if q > -1e30)
    Q[s, a] += alpha * ((r if done else r + gamma * best) - Q[s, a])
""")
    cliff = rl.envs.cliff_walking()
    result = rl.td.q_learning(cliff, update=rule, episodes=20)
    assert result.note == ""
    np.testing.assert_array_equal(result.Q, rl.td.q_learning(cliff, episodes=20).Q)
