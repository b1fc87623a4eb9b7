"""A figure that is redrawn whenever a control's value changes."""

import contextlib
import gc
import html
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ipywidgets
import matplotlib
from matplotlib.figure import Figure

from rlcourse.course.monitor_scope import create_widget_monitor, monitor_widget
from rlcourse.plots.display import build_mime_bundle
from rlcourse.plots.lines import PARAMETER_SYMBOLS


class Explorer:
    """An interactive figure. `draw(figure, **values)` fills a blank figure and returns its caption.

    Each keyword in `controls` lists one control's values. A range gets playback buttons, other
    numbers a slider, and strings toggle buttons. `start` overrides initial values, which default to
    each list's first. `size` is in inches (default 8 × 3.6). The caption is also the alt text.
    Without widget support, the initial figure is shown as a static image.

    `answers` lists the learner's functions that `draw` calls directly (default none). Each call has
    a timeout, errors are shown without a traceback, and the figure carries a warning if one of the
    functions fails its check.
    """

    def __init__(
        self,
        draw: Callable[..., str],
        /,
        *,
        size: tuple[float, float] = (8, 3.6),
        start: dict[str, Any] | None = None,
        answers: Sequence[Callable[..., Any]] = (),
        **controls: Sequence[Any],
    ) -> None:
        self._draw, self._size = draw, size
        self._monitor = create_widget_monitor(*answers)
        self.controls = {name: _create_control(name, values) for name, values in controls.items()}
        for name, value in (start or {}).items():
            self.controls[name].value = value
        self._image, self._caption = ipywidgets.HTML(), ipywidgets.HTML()
        self.redraw()
        for control in self.controls.values():
            control.observe(self._on_change, "value")
        rows = [_add_playback_buttons(control) for control in self.controls.values()]
        self.widget = ipywidgets.VBox([*rows, self._image, self._caption])

    def redraw(self) -> None:
        """Render the figure and its caption at the controls' current values."""
        with _defer_garbage_collection():
            self.caption, self._static_bundle = self._render(self._draw)
            self._image.value = self._static_bundle["text/html"]
            self._caption.value = html.escape(self.caption)

    def _render(self, draw: Callable[..., str]) -> tuple[str, dict[str, Any]]:
        """Return the caption and MIME bundle that `draw` produces at the current values."""
        with matplotlib.rc_context({"axes.titley": 1.0}):  # skips automatic title placement
            figure = Figure(self._size)
            figure.subplots_adjust(left=0.09, right=0.97, bottom=0.15, top=0.9, wspace=0.25)
            with monitor_widget(self._monitor):
                caption = draw(figure, **{k: c.value for k, c in self.controls.items()})
            warning = self._monitor.describe_failures()
            caption = f"{warning} {caption}" if warning else caption
            return caption, build_mime_bundle(figure, caption, warning)

    def _on_change(self, _: Any) -> None:
        try:
            self.redraw()
        except Exception as error:  # Jupyter only logs a callback's exception
            render = getattr(error, "_render_traceback_", None)
            lines = render() if render else [f"{type(error).__name__}: {error}"]
            self.caption = " ".join(line.strip() for line in lines)
            self._static_bundle = {"text/plain": self.caption}
            self._image.value, self._caption.value = "", html.escape(self.caption)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return self.widget._repr_mimebundle_(**options) | self._static_bundle


@contextlib.contextmanager
def _defer_garbage_collection() -> Iterator[None]:
    """Keep a figure in the youngest GC generation: a full collection is slower than a redraw."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.collect(0)
            gc.enable()


def _create_control(name: str, values: Sequence[Any]) -> Any:
    options = {
        "description": PARAMETER_SYMBOLS.get(name, name.replace("_", " ")),
        "style": {"description_width": "8em"},
    }
    if all(isinstance(value, str) for value in values):
        return ipywidgets.ToggleButtons(options=values, **options, layout={"flex_flow": "row"})
    if isinstance(values, range) and values.step == 1:
        return ipywidgets.IntSlider(
            values[0], values[0], values[-1], **options, layout={"width": "36em"}
        )
    return ipywidgets.SelectionSlider(options=values, **options, layout={"width": "36em"})


def _add_playback_buttons(control: Any) -> Any:
    if not isinstance(control, ipywidgets.IntSlider):
        return control
    # Play supplies the browser's timer. Its own buttons are hidden, since they take no label.
    timer = ipywidgets.Play(
        control.value, control.min, control.max, interval=400, layout={"display": "none"}
    )
    play = ipywidgets.ToggleButton(description="Play", layout={"width": "5em"})
    ipywidgets.jslink((timer, "value"), (control, "value"))
    ipywidgets.jslink((timer, "playing"), (play, "value"))
    play.observe(
        lambda change: setattr(play, "description", "Pause" if change.new else "Play"), "value"
    )

    def stop_playback() -> None:
        timer.playing, play.value, control.value = False, False, control.min

    stop = create_button("Stop", stop_playback)
    return ipywidgets.HBox([control, *create_step_buttons(control), play, stop, timer])


def create_step_buttons(slider: Any, width: str = "5em") -> list[Any]:
    """Return Back and Next buttons of CSS `width`, which decrement and increment `slider`."""

    def move_slider(offset: int) -> None:
        slider.value += offset

    return [
        create_button("Back", lambda: move_slider(-1), width),
        create_button("Next", lambda: move_slider(1), width),
    ]


def create_button(text: str, action: Callable[[], None], width: str = "5em") -> Any:
    """Return a button labelled `text` that calls `action`. `width` is CSS (default 5em)."""
    button = ipywidgets.Button(description=text, layout={"width": width})
    button.on_click(lambda _: action())
    return button
