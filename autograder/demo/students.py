"""Synthetic submissions: the model answers, with variables renamed and typical bugs injected."""

import json
import random
import re
from typing import Any

from rlcourse.course.catalog import EDITIONS_DIRECTORY
from rlcourse.course.solutions import strip_solution_markers

# (pattern, replacement, probability): each turns a correct answer into a common wrong one.
BUG_PATTERNS = [
    (r"r if done else ", "", 0.10),
    (r"terminated, alpha", "terminated or truncated, alpha", 0.25),
    (r"Q\[s_next, a_next\]", "Q[s_next].max()", 0.08),
    (r"Q2\[s_next, best\]", "Q1[s_next, best]", 0.2),
    (r"np\.dot\(probs_next, Q\[s_next\]\)", "Q[s_next].mean()", 0.12),
    (r"\.max\(\)", ".argmax()", 0.08),
    (r"gamma \* ", "", 0.04),
    (r"\+= alpha \*", "= alpha *", 0.03),
    (r"return (\w+)$", r"print(\1)", 0.03),
]
VARIABLE_SYNONYMS = {
    "target": ["target", "td_target", "goal", "y", "estimate_now"],
    "a_next": ["a_next", "next_a", "a2"],
    "terminated": ["terminated", "done", "ended"],
    "best": ["best", "a_star", "greedy"],
    "delta": ["delta", "td_error", "change"],
}
# A long answer can be right in many ways.
ALTERNATIVE_SOLUTIONS = {
    "sarsa_loop": [
        """\
def sarsa_loop(env, Q, episodes, alpha, epsilon, gamma, rng):
    def act(s):
        return rl.bandits.epsilon_greedy_action(Q[s], epsilon, rng)

    for episode in range(episodes):
        s, info = env.reset()
        a, finished = act(s), False
        while not finished:
            s_next, r, terminated, truncated, info = env.step(a)
            a_next = act(s_next)
            sarsa_update(Q, s, a, r, s_next, a_next, terminated, alpha, gamma)
            s, a, finished = s_next, a_next, terminated or truncated""",
        """\
def sarsa_loop(env, Q, episodes, alpha, epsilon, gamma, rng):
    for i in range(episodes):
        s = env.reset()[0]
        a = rl.bandits.epsilon_greedy_action(Q[s], epsilon, rng)
        terminated = truncated = False
        while not (terminated or truncated):
            s_next, r, terminated, truncated, _ = env.step(a)
            a_next = 0 if terminated else rl.bandits.epsilon_greedy_action(Q[s_next], epsilon, rng)
            target = r if terminated else r + gamma * Q[s_next, a_next]
            Q[s, a] += alpha * (target - Q[s, a])
            s = s_next
            a = a_next""",
    ]
}
COMMENTS = ["as in the lecture", "my second try", "checked on paper", "see the formula above"]
EXPERIMENTS = ["print(np.arange({n}).mean())", "x = np.ones({n})\nx.sum()", "# scratch {n}"]


def generate_notebook(lesson: str, rng: random.Random, label: str) -> dict[str, Any]:
    """Return a submission for `lesson`, drawn with `rng` and marked as synthetic with `label`."""
    released, model = (_read_edition(edition, lesson) for edition in ("notebooks", "solutions"))
    error_factor = rng.choice([0.3, 1.0, 1.0, 2.0])  # multiplies each error's probability
    cells = [_build_code_cell(f"# Synthetic submission: {label}")]
    for cell, solved in zip(released["cells"], model["cells"], strict=True):
        cells.append(cell)
        if (
            not cell["metadata"].get("nbgrader", {}).get("solution")
            or rng.random() < 0.04 * error_factor
        ):
            continue
        if cell["cell_type"] == "code":
            alternatives = ALTERNATIVE_SOLUTIONS.get(cell["id"], []) * 10
            solution = rng.choice(["".join(solved["source"]), *alternatives])
            cell["source"] = _rename_variables(_inject_bug(solution, rng, error_factor), rng)
            if rng.random() < 0.2:
                cells.append(
                    _build_code_cell(rng.choice(EXPERIMENTS).format(n=rng.randrange(2, 99)))
                )
        else:
            cell["source"] = f"A synthetic answer by {label}, for a marker to read."
    for number, cell in enumerate(cells):
        cell.setdefault("id", f"own-{number}")
    return released | {"cells": cells}


def _read_edition(edition: str, lesson: str) -> dict[str, Any]:
    return json.loads(next((EDITIONS_DIRECTORY / edition / lesson).glob("*.ipynb")).read_bytes())


def _build_code_cell(source: str) -> dict[str, Any]:
    empty_fields: dict[str, Any] = {"metadata": {}, "outputs": [], "execution_count": None}
    return {"cell_type": "code", "source": source} | empty_fields


def _inject_bug(source: str, rng: random.Random, error_factor: float) -> str:
    source = strip_solution_markers(source)
    for pattern, replacement, probability in BUG_PATTERNS:
        if re.search(pattern, source) and rng.random() < probability * error_factor:
            return re.sub(pattern, replacement, source, count=1)
    return source


def _rename_variables(source: str, rng: random.Random) -> str:
    signature, _, body = source.partition("\n")
    for name, alternatives in VARIABLE_SYNONYMS.items():
        if name not in signature:
            body = re.sub(rf"\b{name}\b(?!=)", rng.choice(alternatives), body)
    return f"# {rng.choice(COMMENTS)} ({rng.randrange(10**6)})\n{signature}\n{body}"
