"""Two sets of tables side by side, with buttons to move between steps."""

import html
from collections.abc import Sequence
from typing import Any

import ipywidgets
import numpy as np

from rlcourse.checks.cases import format_value
from rlcourse.widgets.explorer import create_button, create_step_buttons
from rlcourse.widgets.stepping.comparison import Step
from rlcourse.widgets.stepping.corridor import ACTIONS, TERMINAL_STATE

CHANGED_STYLE, DIFFERENCE_STYLE = (
    "background: #0072b230",
    "background: #d55e0040; font-weight: bold",
)
ARM_LABELS = [f"arm {a}" for a in range(len(ACTIONS))]
ACTION_LABELS = [f"{move} ({a})" for a, move in enumerate(ACTIONS)]
CELL_STYLE = "padding: 2px 10px; min-width: 4.5em; text-align: center; border: 1px solid #8886"


class StepThrough:
    """A viewer of the compared `steps` of the exercise `name`.

    It opens at the first difference. Without widget support, only that step is shown.
    """

    def __init__(self, name: str, steps: Sequence[Step]) -> None:
        self.name, self.steps = name, steps
        self.first_difference_step = next(
            (n for n, step in enumerate(steps, 1) if step.difference), None
        )
        initial_step = self.first_difference_step or 1
        self.slider = ipywidgets.IntSlider(initial_step, 1, len(steps), description="Step")
        self._page = ipywidgets.HTML(self.html(initial_step))
        self.slider.observe(
            lambda change: setattr(self._page, "value", self.html(change.new)), "value"
        )
        buttons = create_step_buttons(self.slider, "auto")
        if self.first_difference_step:
            buttons.append(
                create_button(
                    "First difference", lambda: setattr(self.slider, "value", initial_step), "auto"
                )
            )
        self.widget = ipywidgets.VBox([ipywidgets.HBox([self.slider, *buttons]), self._page])

    @property
    def headline(self) -> str:
        """A sentence that gives the step of the first difference, if there is one."""
        if self.first_difference_step:
            step = f"step {self.first_difference_step} of {len(self.steps)}"
            return f"Your {self.name} parts from the reference at {step}."
        return (
            f"Your {self.name} agrees with the reference on every step that was tried here. "
            "If its check fails, work through the case that the check shows."
        )

    def html(self, number: int) -> str:
        """Return the HTML of step `number`, counted from 1."""
        step = self.steps[number - 1]
        verdict = f"✗ {step.difference}" if step.difference else "✓ The two agree after this step."
        lines = [
            f"<b>{html.escape(self.headline)}</b>",
            f"Step {number}. {html.escape(step.description)} "
            f"<code>{html.escape(step.arguments)}</code>",
            html.escape(verdict),
        ]
        tables = "".join(
            '<div style="display: flex; flex-wrap: wrap; gap: 0 2em">'
            + "".join(_render_table(step, name, side) for side in (0, 1))
            + "</div>"
            for name in step.after.actual
        )
        terminal_note = "" if step.is_pull else ", even in the terminal state"
        legend = (
            f'<span style="{CHANGED_STYLE}">changed</span> <span '
            f'style="{DIFFERENCE_STYLE}">differs</span> '
            f"The estimates start as arbitrary numbers{terminal_note}."
        )
        text = "".join(f"<div>{line}</div>" for line in lines)
        return f'<div style="line-height: 1.7">{text}{tables}<div>{legend}</div></div>'

    def __repr__(self) -> str:
        """Every step up to the first difference."""
        lines = [self.headline]
        for number, step in enumerate(self.steps[: self.first_difference_step], 1):
            lines += [f"Step {number}. {step.description}", f"  {step.arguments}"]
            for name in step.after.actual:
                if number == 1:
                    lines.append(f"  {name} was {format_value(step.before.expected[name])}")
                lines.append(f"  {name}, yours:     {format_value(step.after.actual[name])}")
                lines.append(f"  {name}, reference: {format_value(step.after.expected[name])}")
            if step.difference:
                lines.append(f"  ✗ {step.difference}")
        return "\n".join(lines)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        static_bundle = {"text/html": self.html(self.slider.value), "text/plain": repr(self)}
        return self.widget._repr_mimebundle_(**options) | static_bundle


def _render_table(step: Step, name: str, side: int) -> str:
    """Return table `name` as HTML, with a column per state. `side` indexes a TablePair."""
    old, new, other = (
        np.atleast_2d(tables[name].T)
        for tables in (step.before[side], step.after[side], step.after[1 - side])
    )
    width = new.shape[1]
    terminal_state, actions = (
        (None, ARM_LABELS) if step.is_pull else (TERMINAL_STATE, ACTION_LABELS)
    )
    headers = [
        f"state {s}{' (end)' * (s == terminal_state)}{' ●' * (s == step.s)}" for s in range(width)
    ]
    headers = headers if width > len(ACTIONS) else [f"arm {a}" * (width > 1) for a in range(width)]
    rows = [
        "<th></th>" + "".join(f'<th style="text-align: center">{header}</th>' for header in headers)
    ]
    for i in range(len(new)):
        row = f"<th>{f'{actions[i]}&nbsp;' * (len(new) > 1)}</th>"
        for old_value, new_value, other_value in zip(old[i], new[i], other[i], strict=True):
            differs = not np.isclose(new_value, other_value, rtol=1e-6, atol=1e-6)
            text = (
                f"{old_value:.4g} → {new_value:.4g}"
                if old_value != new_value
                else f"{new_value:.4g}"
            )
            style = DIFFERENCE_STYLE if differs else CHANGED_STYLE * bool(old_value != new_value)
            row += f'<td style="{CELL_STYLE}; white-space: nowrap; {style}">{text}</td>'
        rows.append(row)
    title = f"{('Your', 'The reference’s')[side]} {name}"
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    table = f'<table style="border-collapse: collapse; margin: 0">{body}</table>'
    return f'<div style="margin: 6px 0"><b>{title}</b>{table}</div>'
