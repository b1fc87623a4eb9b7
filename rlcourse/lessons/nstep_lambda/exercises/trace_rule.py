"""Cases and mistakes for any rule that updates a table and its traces from one transition."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import numpy as np

from rlcourse.checks.builders import (
    CaseGenerator,
    Formula,
    get_table,
    override_arguments,
    restrict_cases,
)
from rlcourse.checks.cases import Case
from rlcourse.checks.exercise import Mistake
from rlcourse.lessons.td.exercises.transitions import (
    NONTERMINAL,
    UpdateBug,
    build_td_mistakes,
    build_transition_cases,
    compute_target,
)
from rlcourse.td.rules import sarsa_update, td0_update

FIRST_VISIT, REVISIT = "on a first visit", "on a repeated visit"

# The one-step mistakes that change only the TD error, and so also apply to rules with traces.
_TD_ERROR_BUGS = (
    UpdateBug.TERMINAL_BOOTSTRAP,
    UpdateBug.NO_LAST_REWARD,
    UpdateBug.NO_OLD_ESTIMATE,
    UpdateBug.NO_OLD_ESTIMATE_IF_DONE,
    UpdateBug.INVERTED_DONE,
    UpdateBug.NEGATED_ERROR,
    UpdateBug.BITWISE_NOT_DONE,
    UpdateBug.NO_DISCOUNT,
    UpdateBug.DISCOUNTED_REWARD,
    UpdateBug.DISCOUNTED_OLD_ESTIMATE,
    UpdateBug.NO_REWARD,
    UpdateBug.NO_BOOTSTRAP,
    UpdateBug.STORES_TARGET,
)


class Stage(Enum):
    """One stage of an update with traces."""

    TEST_CUT = auto()  # decide whether CUT applies
    DECAY = auto()  # multiply the traces by γλ
    MARK = auto()  # raise the trace of the visited entry
    UPDATE = auto()  # add the increments to the table
    CUT = auto()  # set the traces to 0


def build_trace_cases(rule: Callable[..., None], max_trace: float = 2.0) -> CaseGenerator:
    """Return a case generator for `rule`: one-step cases, plus traces up to `max_trace`."""
    steps = build_transition_cases(
        sarsa_update if "Q" in inspect.signature(rule).parameters else td0_update
    )

    def generate_cases(rng: np.random.Generator) -> Iterator[Case]:
        step_cases = list(steps(rng))
        step_cases[1:3] = (
            step_cases[2],
            step_cases[1],
        )  # so that the first revisit is not a terminal step
        for i, c in enumerate(step_cases):
            is_small, values = i < 12, get_table(c)
            e = (
                rng.choice([0.5, 1, 2], values.shape)
                if is_small
                else rng.uniform(0, 2, values.shape)
            )
            e *= max_trace / 2
            if i in (36, 37, 38):  # tiny traces, which must not be dropped
                e *= 1e-4
            if i % 4 == 0 or i == 2:
                e[get_visited_index(c)] = 0
            if i in (12, 13):  # the first step of an episode
                e[:] = 0
            lam = 0.5 if is_small else {4: 0.0, 5: 1.0}.get(i // 4, rng.uniform(0.1, 0.95))
            v_old = float(
                values[get_visited_index(c)] + (rng.choice([-2, 1]) if is_small else rng.normal())
            )
            arguments = c.arguments | {"e": e, "lam": lam, "v_old": v_old}
            if i in (68, 69):  # δ is 0
                values[get_visited_index(c)] = values[c.s_next] = arguments["r"] = 0.0
            if i in (70, 71):
                arguments["v_old"] = 0.0
            visit = REVISIT if e[get_visited_index(c)] else FIRST_VISIT
            situation = visit if c.situation == NONTERMINAL else c.situation
            yield Case(situation, **arguments)

    return restrict_cases(rule, generate_cases)


def get_visited_index(c: Case) -> Any:
    """Return the table index that case `c` visits: (s, a) or s."""
    return (c.s, c.a) if "a" in c.arguments else c.s


def build_scaled_error(next_value: Formula) -> Formula:
    """Return a function that computes α δ, where s′ has the value `next_value(case)`."""
    return lambda c: c.alpha * (compute_target(c, next_value) - get_table(c)[get_visited_index(c)])


def _extract_scaled_error(one_step_rule: Formula) -> Formula:
    """Return a function that measures α δ as the change that `one_step_rule` makes."""

    def measure_change(c: Case) -> float:
        copy = c.fresh()
        one_step_rule(copy)
        return get_table(copy)[get_visited_index(c)] - get_table(c)[get_visited_index(c)]

    return measure_change


@dataclass(frozen=True)
class TraceRule:
    """A rule with traces, split into parts that a mistake can replace. Call it with a case."""

    scaled_error: Formula  # α δ
    mark: Callable[[Case, Any], Any] = lambda c, trace: trace + 1
    mark_index: Formula = get_visited_index
    decay: Formula = lambda c: c.gamma * c.lam
    increments: Callable[[Case, float], Any] = lambda c, scaled_error: scaled_error * c.e
    should_cut: Formula = lambda c: False
    order: tuple[Stage, ...] = (Stage.TEST_CUT, Stage.DECAY, Stage.MARK, Stage.UPDATE, Stage.CUT)

    def __call__(self, c: Case) -> None:
        scaled_error, is_cut = self.scaled_error(c), False
        for stage in self.order:
            match stage:
                case Stage.TEST_CUT:
                    is_cut = self.should_cut(c)
                case Stage.DECAY:
                    c.e[:] *= self.decay(c)
                case Stage.MARK:
                    c.e[self.mark_index(c)] = self.mark(c, c.e[self.mark_index(c)])
                case Stage.UPDATE:
                    get_table(c)[:] += self.increments(c, scaled_error)
                case Stage.CUT if is_cut:
                    c.e[:] = 0

    def build_mistake(self, cause: str, advice: str, **parts: Any) -> Mistake:
        """Return the mistake with `cause` and `advice` that replaces the fields in `parts`."""
        return Mistake(cause, advice, replace(self, **parts))


def build_visit_mask(c: Case) -> Any:
    """Return an array that is 1 at the index that case `c` visits, and 0 elsewhere."""
    mask = np.zeros(c.e.shape)
    mask[get_visited_index(c)] = 1
    return mask


def build_trace_mistakes(correct: TraceRule, next_value: Formula) -> list[Mistake]:
    """Return the mistakes of any trace rule, given the `correct` rule and its `next_value`."""

    def apply_to_copy(name: str) -> Formula:
        return override_arguments(correct, **{name: lambda c: c.arguments[name].copy()})

    def clear_traces_if_done(c: Case) -> None:
        correct(c)
        if c.done:
            c.e[:] = 0

    def zero_terminal_state(c: Case) -> None:
        if c.done:
            get_table(c)[c.s_next] = 0
        correct(c)

    def drop_small_traces(c: Case) -> None:
        correct(c)
        c.e[c.e < 1e-3] = 0

    decay_advice = "Traces fade by γλ at every step."
    order_advice = "The traces decay first, then the visit is marked, and then the table moves."
    one_step = build_td_mistakes(next_value)
    return [
        correct.build_mistake("decays the traces by λ alone", decay_advice, decay=lambda c: c.lam),
        correct.build_mistake(
            "decays the traces by γ alone", decay_advice, decay=lambda c: c.gamma
        ),
        correct.build_mistake(
            "does not decay the other traces",
            "Every trace fades by γλ at every step, not only that of the state just left.",
            decay=lambda c: np.where(build_visit_mask(c), c.gamma * c.lam, 1),
        ),
        correct.build_mistake(
            "decays the traces between marking the visit and updating",
            f"The newest visit has not faded yet. {order_advice}",
            order=(Stage.TEST_CUT, Stage.MARK, Stage.DECAY, Stage.UPDATE, Stage.CUT),
        ),
        correct.build_mistake(
            "decays the traces last instead of first",
            f"Some books do so, but this exercise has another order. {order_advice}",
            order=(Stage.TEST_CUT, Stage.MARK, Stage.UPDATE, Stage.DECAY, Stage.CUT),
        ),
        correct.build_mistake(
            "updates before it marks the visit",
            f"The state just left must learn from this step too. {order_advice}",
            order=(Stage.TEST_CUT, Stage.DECAY, Stage.UPDATE, Stage.MARK, Stage.CUT),
        ),
        correct.build_mistake(
            "never marks the visit",
            "The step makes the entry that it left eligible.",
            order=(Stage.TEST_CUT, Stage.DECAY, Stage.UPDATE, Stage.CUT),
        ),
        correct.build_mistake(
            "marks the next state as visited",
            "The credit for a step goes to the state that it left, and to those before.",
            mark_index=lambda c: (c.s_next, c.a_next) if "a" in c.arguments else c.s_next,
        ),
        correct.build_mistake(
            "moves only the entry that the step left",
            "Every entry moves, each in proportion to its own trace.",
            increments=lambda c, scaled_error: (
                correct.increments(c, scaled_error) * build_visit_mask(c)
            ),
        ),
        Mistake(
            "works on a copy of the traces",
            "`e = e * x` makes a new array, which the caller never sees. `e *= x` changes e.",
            apply_to_copy("e"),
        ),
        Mistake(
            "updates the traces, but only a copy of the table",
            "`x = x + y` makes a new array, which the caller never sees. `x += y` changes x.",
            lambda c: apply_to_copy(next(iter(c.arguments)))(c),
        ),
        Mistake(
            "clears the traces when the episode ends",
            "Leave that to the loop. On the last step, treat the traces as on any other.",
            clear_traces_if_done,
        ),
        Mistake(
            "skips the last step of an episode",
            "When done is True there is still a reward to learn from.",
            lambda c: None if c.done else correct(c),
        ),
        Mistake(
            "drops faint traces",
            "However small a trace is, it only fades by γλ.",
            drop_small_traces,
        ),
        Mistake(
            "does nothing when δ is 0",
            "Even then the traces fade and the visit is marked, for the errors still to come.",
            lambda c: correct(c) if correct.scaled_error(c) else None,
        ),
        Mistake(
            "writes 0 into the table for the terminal state",
            "When done is True, leave s_next out of δ instead.",
            zero_terminal_state,
        ),
        Mistake(
            "swaps gamma and lam",
            "The traces fade by their product, but only γ is in the TD error.",
            override_arguments(correct, gamma=lambda c: c.lam, lam=lambda c: c.gamma),
        ),
        *(
            correct.build_mistake(
                mistake.cause, mistake.advice, scaled_error=_extract_scaled_error(mistake.wrong)
            )
            for mistake in (one_step[bug] for bug in _TD_ERROR_BUGS)
        ),
    ]


def build_standard_mistakes(correct: TraceRule, next_value: Formula) -> list[Mistake]:
    """Extend `build_trace_mistakes(correct, next_value)` for a rule that only adds α δ e."""

    def recompute_error_per_entry(c: Case, _: float) -> Any:
        copy = c.fresh()
        for index in np.ndindex(c.e.shape):
            get_table(copy)[index] += correct.scaled_error(copy) * c.e[index]
        return get_table(copy) - get_table(c)

    return [
        *build_trace_mistakes(correct, next_value),
        correct.build_mistake(
            "works the TD error out afresh for each entry",
            "There is one δ per step. Find it before any entry moves.",
            increments=recompute_error_per_entry,
        ),
        correct.build_mistake(
            "leaves the traces out of the update",
            "Each entry moves in proportion to its own trace.",
            increments=lambda c, scaled_error: scaled_error,
        ),
        correct.build_mistake(
            "gives each entry a TD error of its own",
            "δ is one number: the target minus the estimate of the entry that the step left.",
            increments=lambda c, _: c.alpha * (compute_target(c, next_value) - get_table(c)) * c.e,
        ),
    ]


def build_accumulating_mistakes(correct: TraceRule) -> list[Mistake]:
    """Return the mistakes specific to `correct`, a rule with accumulating traces."""
    return [
        correct.build_mistake(
            "uses a replacing trace",
            "An accumulating trace gains 1 at each visit, on top of what it had.",
            mark=lambda c, trace: 1.0,
        ),
        correct.build_mistake(
            "moves every entry by the same amount",
            "Each entry moves in proportion to its own trace, so multiply by the whole of e.",
            increments=lambda c, scaled_error: scaled_error * c.e[get_visited_index(c)],
        ),
        correct.build_mistake(
            "never decays the traces", "Traces fade by γλ at every step.", decay=lambda c: 1
        ),
    ]
