"""The playground's widgets. Their only state is the playback state and the selected brush."""

import contextlib
import dataclasses
import functools
import html
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol

import anywidget
import ipywidgets
import traitlets

from rlcourse.core.models.layout import Cell
from rlcourse.widgets.playground.algorithms import Algorithm
from rlcourse.widgets.playground.board import (
    BRUSHES,
    MAX_COLUMNS,
    MAX_ROWS,
    PRESETS,
    Board,
    SavedBoards,
)
from rlcourse.widgets.playground.page import render_page
from rlcourse.widgets.playground.run import Run
from rlcourse.widgets.playground.settings import POLICIES, VIEWS, Settings

TIME_SLICE_SECONDS = 0.05  # computation per frame; bounds the latency of Pause
ERROR_STYLE = "color:var(--jp-error-color1,#a03000)"
# By speed: the counter that Play advances, its increment per frame, and the frame delay in ms.
SPEEDS = {
    "slow steps": ("steps", 1, 500),
    "fast steps": ("steps", 1, 30),
    "episodes": ("episodes", 1, 120),
    "flat out": ("episodes", 50, 0),
}
BRUSH_HELP = {
    "wall": "Cannot be entered",
    "floor": "An ordinary cell",
    "start": "Where episodes begin",
    "goal": "Ends the episode",
    "pit": "Ends the episode",
    "cliff": "Sends the agent back to the start",
    "bonus": "Pays at every step that ends on it",
    "mud": "Costs at every step that ends on it",
}
BUTTON_HELP = {
    "Step": "Make one update",
    "Episode": "Finish one episode, sweep or iteration",
    "× 100": "Run 100 episodes, sweeps or iterations",
    "Play": "Run at the chosen speed, or pause",
    "Reset": "Forget what has been learnt, and keep the grid",
}


class Controllable(Protocol):
    """The part of `Playground` that the controls use."""

    algorithms: dict[str, Algorithm]
    board: Board
    settings: Settings
    view: str
    saved_boards: SavedBoards
    runs: list[Run]
    lock: threading.RLock

    def set(self, **options: Any) -> object: ...
    def paint(self, brush: str, *cells: Cell) -> object: ...
    def resize(self, rows: int, columns: int) -> object: ...
    def reset(self) -> object: ...
    def goal(self, counter: str, more: int) -> Callable[[Run], bool]: ...
    def pursue(self, reached: Callable[[Run], bool], seconds: float) -> bool: ...


class Canvas(anywidget.AnyWidget):
    """Displays `html`; sends {"cells": […]} on painting, and {} every `delay` ms if `playing`.

    After each message the front end waits for `reply_count` to change, so requests do not queue.
    """

    _esm = Path(__file__).with_name("canvas.js").read_text(encoding="utf-8")
    _css = ".rl-playground .widget-readout { min-width: 32px; max-width: none; flex: none }"
    html = traitlets.Unicode().tag(sync=True)
    playing = traitlets.Bool().tag(sync=True)
    delay = traitlets.Int().tag(sync=True)
    reply_count = traitlets.Int().tag(sync=True)


class Controls:
    """The inputs, buttons and canvas of `playground`, laid out in `widget`."""

    def __init__(self, playground: Controllable) -> None:
        self._playground = playground
        self._goal: Callable[[Run], bool] | None = None  # an unfinished button's stop condition
        self._is_playing = self._is_refreshing = False
        self.canvas, self.message = Canvas(), ipywidgets.HTML()
        self.inputs = _create_inputs(list(playground.algorithms))
        actions: dict[str, Callable[[], object]] = {
            "Step": lambda: self._start_goal("steps", 1),
            "Episode": lambda: self._start_goal("episodes", 1),
            "× 100": lambda: self._start_goal("episodes", 100),
            "Play": self._toggle_playback,
            "Reset": self._reset,
        }
        self.buttons = {
            name: ipywidgets.Button(
                description=name, tooltip=BUTTON_HELP[name], layout=_build_layout(76)
            )
            for name in actions
        }
        for name, button in self.buttons.items():
            button.on_click(functools.partial(self._on_click, actions[name]))
        for name, control in self.inputs.items():
            control.observe(functools.partial(self._on_input, name), "value")
        self.canvas.on_msg(self._on_canvas)

        def create_row(names: str, *leading_widgets: Any) -> Any:
            children = [*leading_widgets, *(self.inputs[name] for name in names.split())]
            return ipywidgets.HBox(children, layout={"flex_flow": "row wrap"})

        rows = [
            create_row("grid brush reward"),
            create_row("algorithm versus rows columns"),
            create_row("gamma slip epsilon alpha lam planning_steps policy"),
            create_row("speed view seed", *self.buttons.values()),
        ]
        self.widget = ipywidgets.VBox([*rows, self.message, self.canvas])
        self.widget.add_class("rl-playground")
        self.refresh()

    def refresh(self) -> None:
        """Update the canvas and every input from the playground's state."""
        playground, inputs = self._playground, self.inputs
        board, runs, brush = playground.board, playground.runs, inputs["brush"].value
        values = dataclasses.asdict(playground.settings) | {
            "grid": playground.saved_boards.name,
            "algorithm": runs[0].algorithm.name,
            "versus": runs[1].algorithm.name if len(runs) > 1 else "nothing",
            "view": playground.view,
            "gamma": board.gamma,
            "slip": board.slip,
            "rows": board.shape[0],
            "columns": board.shape[1],
            "reward": board.rewards.get(brush, 0),
        }
        self._is_refreshing = True
        try:
            inputs["grid"].options = (*PRESETS, *playground.saved_boards.boards)
            inputs["planning_steps"].max = max(50, playground.settings.planning_steps)
            for name, value in values.items():
                inputs[name].value = value
        finally:
            self._is_refreshing = False
        policy = playground.settings.policy
        setting_names = set().union(*(run.algorithm.get_setting_names(policy) for run in runs))
        for name in ("alpha", "epsilon", "lam", "planning_steps", "policy"):
            inputs[name].layout.display = None if name in setting_names else "none"
        inputs["reward"].layout.visibility = "visible" if brush in board.rewards else "hidden"
        self.buttons["Episode"].description = runs[0].unit.capitalize()
        self.canvas.html, self.message.value = render_page(runs, playground.view), ""

    @contextlib.contextmanager
    def _handle_event(self) -> Iterator[None]:
        """Lock the playground for one event, display any error, and acknowledge the event."""
        with self._playground.lock, self.canvas.hold_sync():
            try:
                yield
            except Exception as error:  # Jupyter only logs a callback's exception
                self._is_playing, self._goal = False, None
                self.refresh()
                text = html.escape(str(error))
                self.message.value = f'<b role="alert" style="{ERROR_STYLE}">✗ {text}</b>'
            finally:
                if all(run.is_stopped for run in self._playground.runs):
                    self._is_playing, self._goal = False, None
                self.canvas.delay = SPEEDS[self._speed][2] * (self._goal is None)
                self.canvas.playing = self._is_playing or self._goal is not None
                self.buttons["Play"].description = "Pause" if self.canvas.playing else "Play"
                self.canvas.reply_count += 1

    def _on_click(self, action: Callable[[], object], _: Any) -> None:
        with self._handle_event():
            action()

    def _on_input(self, name: str, change: Any) -> None:
        playground, inputs = self._playground, self.inputs
        if self._is_refreshing:
            return
        with self._handle_event():
            if name in ("brush", "speed"):
                self.refresh()
            elif name in ("rows", "columns"):
                playground.resize(inputs["rows"].value, inputs["columns"].value)
            elif name == "reward":
                playground.set(rewards={inputs["brush"].value: change.new})
            else:
                playground.set(**{name: None if change.new == "nothing" else change.new})

    def _on_canvas(self, _: Any, content: dict[str, Any], buffers: Any) -> None:
        with self._handle_event():
            if "cells" in content:
                self._playground.paint(self.inputs["brush"].value, *content["cells"])
            elif self._is_playing or self._goal:
                self._run_time_slice(self._goal or self._playground.goal(*SPEEDS[self._speed][:2]))

    @property
    def _speed(self) -> str:
        return self.inputs["speed"].value

    def _start_goal(self, counter: str, increment: int) -> None:
        self._is_playing = False
        self._run_time_slice(self._playground.goal(counter, increment))

    def _run_time_slice(self, goal: Callable[[Run], bool]) -> None:
        self._goal = None if self._playground.pursue(goal, TIME_SLICE_SECONDS) else goal

    def _toggle_playback(self) -> None:
        self._is_playing, self._goal = not self.canvas.playing, None

    def _reset(self) -> None:
        self._is_playing, self._goal = False, None
        self._playground.reset()


def _build_layout(pixels: int) -> dict[str, str]:
    return {"width": f"{pixels}px"}


def _create_inputs(algorithms: list[str]) -> dict[str, Any]:
    def build_options(label: str, pixels: int) -> dict[str, Any]:
        layout = _build_layout(pixels) | {"margin": "2px 8px 2px 2px"}
        return {"description": label, "style": {"description_width": "initial"}, "layout": layout}

    def create_slider(label: str) -> Any:
        return ipywidgets.FloatSlider(
            min=0,
            max=1,
            step=0.01,
            readout_format=".15",
            continuous_update=False,
            **build_options(label, 156),
        )

    return {
        "grid": ipywidgets.Dropdown(options=list(PRESETS), **build_options("Grid", 145)),
        "brush": ipywidgets.ToggleButtons(
            options=list(BRUSHES),
            tooltips=[BRUSH_HELP[brush] for brush in BRUSHES],
            style={"button_width": "62px"},
        ),
        "reward": ipywidgets.FloatText(**build_options("pays", 110)),
        "algorithm": ipywidgets.Dropdown(options=algorithms, **build_options("Algorithm", 290)),
        "versus": ipywidgets.Dropdown(
            options=["nothing", *algorithms], **build_options("versus", 240)
        ),
        "rows": ipywidgets.BoundedIntText(min=1, max=MAX_ROWS, **build_options("Rows", 100)),
        "columns": ipywidgets.BoundedIntText(
            min=1, max=MAX_COLUMNS, **build_options("Columns", 120)
        ),
        "gamma": create_slider("γ"),
        "slip": create_slider("slip"),
        "epsilon": create_slider("ε"),
        "alpha": create_slider("α"),
        "lam": create_slider("λ"),
        "planning_steps": ipywidgets.IntSlider(
            max=50, continuous_update=False, **build_options("replays", 170)
        ),
        "policy": ipywidgets.Dropdown(options=POLICIES, **build_options("Policy", 150)),
        "speed": ipywidgets.Dropdown(
            options=list(SPEEDS), value="fast steps", **build_options("Speed", 150)
        ),
        "view": ipywidgets.Dropdown(options=VIEWS, **build_options("Show", 125)),
        "seed": ipywidgets.IntText(**build_options("Seed", 95)),
    }
