"""Cases and mistakes for any rule that updates a table from one transition."""

import inspect
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import Any

import numpy as np

from rlcourse.checks.builders import CaseGenerator, Formula
from rlcourse.checks.cases import Case, format_value
from rlcourse.checks.exercise import Mistake
from rlcourse.core.training.tabular import ILLEGAL_ACTION_VALUE

NONTERMINAL, TERMINAL, SELF_TRANSITION = (
    "on ordinary steps",
    "when the episode ends",
    "when s_next is s itself",
)


class UpdateBug(Enum):
    """Identifies each mistake below, so that other lessons can select some of them."""

    NO_OLD_ESTIMATE = auto()
    NEGATED_ERROR = auto()
    STORES_INCREMENT = auto()
    STORES_TARGET = auto()
    STORES_SCALED_TARGET = auto()
    SWAPPED_WEIGHTS = auto()
    ADDS_NEW_ESTIMATE = auto()
    TERMINAL_BOOTSTRAP = auto()
    SKIPS_LAST_STEP = auto()
    NO_LAST_REWARD = auto()
    STORES_LAST_REWARD = auto()
    NO_OLD_ESTIMATE_IF_DONE = auto()
    INVERTED_DONE = auto()
    BITWISE_NOT_DONE = auto()
    ZEROES_TERMINAL_STATE = auto()
    NO_DISCOUNT = auto()
    NO_DISCOUNT_OR_DONE = auto()
    DISCOUNTED_REWARD = auto()
    DISCOUNTED_OLD_ESTIMATE = auto()
    NO_REWARD = auto()
    NO_BOOTSTRAP = auto()
    SWAPPED_ALPHA_GAMMA = auto()


def build_transition_cases(rule: Callable[..., None]) -> CaseGenerator:
    """Return a case generator for `rule`, whose parameters `_draw_arguments` provides."""
    names = inspect.signature(rule).parameters

    def generate_cases(rng: np.random.Generator) -> Iterator[Case]:
        for i in range(72):
            situation = (NONTERMINAL, TERMINAL, NONTERMINAL, SELF_TRANSITION)[i % 4]
            values = _draw_arguments(rng, situation, variant=i // 4)
            yield Case(situation if "done" in names else "", **{n: values[n] for n in names})

    return generate_cases


def _draw_arguments(rng: np.random.Generator, situation: str, variant: int) -> dict[str, Any]:
    """Draw one case's arguments. Variants 0 to 2 are small; most others are edge cases."""
    is_small = variant < 3
    S, A = (3, 2) if is_small else map(int, rng.choice(np.arange(3, 9), 2, replace=False))

    def draw_table(*shape: int) -> Any:
        if is_small:  # distinct nonzero integers
            return rng.choice([-4.0, -3, -2, -1, 1, 2, 3, 4, 5], shape, replace=False)
        return rng.normal({4: -20, 5: 20, 6: -1e5}.get(variant, 0), 3, shape)

    s, s_next = rng.choice(S, 2, replace=False).tolist()
    s, s_next = {7: (S - 1, 0), 8: (0, S - 1)}.get(variant, (s, s_next))
    s_next = s if situation == SELF_TRANSITION else s_next
    a, a_next = rng.integers(A, size=2).tolist()
    V, Q, Q1, Q2 = draw_table(S), draw_table(S, A), draw_table(S, A), draw_table(S, A)
    probs = rng.permutation([0.25, 0.75]) if is_small else rng.dirichlet(np.ones(A))
    if variant == 9:  # tied best actions
        tied = rng.choice(A, 2, replace=False)
        Q[s_next, tied], Q1[s_next, tied] = Q[s_next].max() + 1, Q1[s_next].max() + 1
        Q2[s_next, np.sort(tied)] = np.sort(Q2[s_next, tied])[
            :: 1 if situation == NONTERMINAL else -1
        ]
    if variant == 10 and situation != SELF_TRANSITION:  # an illegal next action
        illegal = (a_next + 1) % A
        Q[s_next, illegal] = Q1[s_next, illegal] = Q2[s_next, illegal] = ILLEGAL_ACTION_VALUE
        probs[illegal] = 0
        probs /= probs.sum()
    if variant == 16:  # entries at their initial value
        V[s] = Q[s, a] = Q1[s, a] = 0
    r = float(rng.choice([-2, -1, 1, 2, 3]) if is_small else rng.normal(0, 3))
    r = {11: 0.0, 12: -100.0}.get(variant, r)
    return {
        **{"V": V, "Q": Q, "Q1": Q1, "Q2": Q2, "s": s, "a": a, "r": r, "G": r},
        **{"s_next": s_next, "a_next": a_next, "probs_next": probs, "done": situation == TERMINAL},
        "alpha": (0.5, 0.1, 0.25)[variant]
        if is_small
        else {13: 1.0}.get(variant, rng.uniform(0.05, 0.95)),
        "gamma": 0.9 if is_small else {14: 1.0, 15: 0.0}.get(variant, rng.uniform(0.3, 0.99)),
    }


def _get_table_and_index(c: Case) -> tuple[Any, Any]:
    """Return the table that the rule updates, and the index of the updated entry."""
    return next(iter(c.arguments.values())), (c.s, c.a) if "a" in c.arguments else c.s


def describe_transition(c: Case) -> str:
    """Format only the values of case `c` that the update should read."""
    (table, index), name = _get_table_and_index(c), next(iter(c.arguments))
    tables = {k: v for k, v in c.arguments.items() if k in ("V", "Q", "Q1", "Q2")}
    indices = {k: v for k, v in c.arguments.items() if k in ("s", "a", "s_next", "a_next")}
    numbers = {f"{name}{np.ravel(index).tolist()}": table[index]}
    numbers |= {k: v for k, v in c.arguments.items() if k not in tables and k not in indices}
    if "s_next" in indices:
        numbers |= {f"{k}[s_next]": v[c.s_next] for k, v in tables.items()}
    return "\n".join(
        ", ".join(f"{k} = {format_value(v)}" for k, v in d.items()) for d in (indices, numbers)
    )


def compute_target(c: Case, next_value: Formula) -> Any:
    """Return the TD target of case `c`, where s′ has the value `next_value(c)`."""
    return c.r if c.done else c.r + c.gamma * next_value(c)


def build_assignment(new_value: Callable[[Case, float], Any]) -> Formula:
    """Build a rule that sets the updated entry to `new_value(case, old_value)`."""

    def apply_rule(c: Case) -> None:
        table, index = _get_table_and_index(c)
        table[index] = new_value(c, table[index])

    return apply_rule


def build_update(target: Formula) -> Formula:
    """Build a rule that moves the updated entry by α towards `target(case)`."""
    return build_assignment(lambda c, old: old + c.alpha * (target(c) - old))


def build_bootstrap_mistake(cause: str, advice: str, next_value: Formula) -> Mistake:
    """Build a mistake with `cause` and `advice` whose only fault is `next_value`."""
    return Mistake(cause, advice, build_update(lambda c: compute_target(c, next_value)))


def build_step_mistakes(target: Formula) -> dict[UpdateBug, Mistake]:
    """Return the mistakes in the step towards a correct `target`."""
    return {
        UpdateBug.NO_OLD_ESTIMATE: Mistake(
            "does not subtract the old estimate",
            "The step is α times the error: how far the target is from the present estimate.",
            build_assignment(lambda c, old: old + c.alpha * target(c)),
        ),
        UpdateBug.NEGATED_ERROR: Mistake(
            "has the error the wrong way round",
            "A target above the estimate must raise it.",
            build_assignment(lambda c, old: old - c.alpha * (target(c) - old)),
        ),
        UpdateBug.STORES_INCREMENT: Mistake(
            "replaces the estimate by the step",
            "α times the error is a change, to be added to what the table holds.",
            build_assignment(lambda c, old: c.alpha * (target(c) - old)),
        ),
        UpdateBug.STORES_TARGET: Mistake(
            "jumps all the way to the target",
            "Move only the fraction α of the way.",
            build_assignment(lambda c, old: target(c)),
        ),
        UpdateBug.STORES_SCALED_TARGET: Mistake(
            "multiplies only the target by α",
            "Check the brackets: α scales the whole error, the subtracted estimate included.",
            build_assignment(lambda c, old: c.alpha * target(c)),
        ),
        UpdateBug.SWAPPED_WEIGHTS: Mistake(
            "swaps α and 1 − α",
            "α is the weight of the new target, so a small α changes the estimate little.",
            build_assignment(lambda c, old: c.alpha * old + (1 - c.alpha) * target(c)),
        ),
        UpdateBug.ADDS_NEW_ESTIMATE: Mistake(
            "adds the new estimate on top of the old one",
            "With +=, the right-hand side is only the change.",
            build_assignment(lambda c, old: 2 * old + c.alpha * (target(c) - old)),
        ),
    }


def build_td_mistakes(next_value: Formula) -> dict[UpdateBug, Mistake]:
    """Return the mistakes of any TD rule whose correct value of s′ is `next_value`."""

    def compute_td_target(c: Case) -> Any:
        return compute_target(c, next_value)

    def get_masked_next_value(c: Case) -> Any:
        return 0.0 if c.done else next_value(c)

    def zero_terminal_state(c: Case) -> None:
        if c.done:
            _get_table_and_index(c)[0][c.s_next] = 0
        build_update(compute_td_target)(c)

    return {
        UpdateBug.TERMINAL_BOOTSTRAP: Mistake(
            "bootstraps from the terminal state",
            "When done is True, the target is just r.",
            build_update(lambda c: c.r + c.gamma * next_value(c)),
        ),
        UpdateBug.SKIPS_LAST_STEP: Mistake(
            "skips the last step of an episode",
            "When done is True there is still a reward to learn from.",
            build_assignment(
                lambda c, old: old if c.done else old + c.alpha * (compute_td_target(c) - old)
            ),
        ),
        UpdateBug.NO_LAST_REWARD: Mistake(
            "drops the last reward of an episode",
            "done cancels the next state's value, but not r.",
            build_update(lambda c: 0.0 if c.done else compute_td_target(c)),
        ),
        UpdateBug.STORES_LAST_REWARD: Mistake(
            "overwrites the estimate with r at the end of an episode",
            "When done is True, r is the target, and the estimate still moves only α of the way.",
            build_assignment(
                lambda c, old: c.r if c.done else old + c.alpha * (compute_td_target(c) - old)
            ),
        ),
        UpdateBug.NO_OLD_ESTIMATE_IF_DONE: Mistake(
            "does not subtract the old estimate at the end of an episode",
            "done changes the target only. The error is still the target minus the estimate.",
            build_assignment(
                lambda c, old: old + c.alpha * (c.r if c.done else compute_td_target(c) - old)
            ),
        ),
        UpdateBug.INVERTED_DONE: Mistake(
            "has the test of done the wrong way round",
            "Bootstrap while the episode goes on, and not at its end.",
            build_update(lambda c: c.r + c.done * c.gamma * next_value(c)),
        ),
        UpdateBug.BITWISE_NOT_DONE: Mistake(
            "negates done with ~",
            "On a Python bool, ~ gives −1 or −2. The logical negation is `not`.",
            build_update(lambda c: c.r + ~int(c.done) * c.gamma * next_value(c)),
        ),
        UpdateBug.ZEROES_TERMINAL_STATE: Mistake(
            "writes zeros into the terminal state's entries",
            "Change one entry only: when done is True, leave s_next out of the target instead.",
            zero_terminal_state,
        ),
        UpdateBug.NO_DISCOUNT: Mistake(
            "does not discount",
            "The next state's value lies one step ahead, so it is worth γ times as much.",
            build_update(lambda c: c.r + get_masked_next_value(c)),
        ),
        UpdateBug.NO_DISCOUNT_OR_DONE: Mistake(
            "neither discounts nor looks at done",
            "The next state's value counts γ times, and not at all when done is True.",
            build_update(lambda c: c.r + next_value(c)),
        ),
        UpdateBug.DISCOUNTED_REWARD: Mistake(
            "discounts the reward too",
            "r arrives at once. Only the next state's value is discounted.",
            build_update(lambda c: c.r if c.done else c.gamma * (c.r + next_value(c))),
        ),
        UpdateBug.DISCOUNTED_OLD_ESTIMATE: Mistake(
            "discounts the old estimate too",
            "Check the brackets: γ multiplies the next state's value and nothing else.",
            build_assignment(
                lambda c, old: (
                    old + c.alpha * (c.r - old if c.done else c.r + c.gamma * (next_value(c) - old))
                )
            ),
        ),
        UpdateBug.NO_REWARD: Mistake(
            "leaves the reward out of the target",
            "The target is what was just earned plus what is expected from here on.",
            build_update(lambda c: c.r if c.done else c.gamma * next_value(c)),
        ),
        UpdateBug.NO_BOOTSTRAP: Mistake(
            "never bootstraps",
            "Unless done is True, the target also holds the discounted value of the next state.",
            build_update(lambda c: c.r),
        ),
        UpdateBug.SWAPPED_ALPHA_GAMMA: Mistake(
            "swaps alpha and gamma",
            "α is the step size and γ the discount. Check the order of the parameters.",
            build_assignment(
                lambda c, old: old + c.gamma * (c.r + c.alpha * get_masked_next_value(c) - old)
            ),
        ),
        **build_step_mistakes(compute_td_target),
    }
