"""Show a figure together with its text alternative."""

import base64
import html
import io
import textwrap
from typing import Any

import matplotlib.pyplot as plt
from IPython.core.getipython import get_ipython
from IPython.display import display
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from rlcourse.course.monitor_scope import take_figure_warning

WARNING_COLOUR = "#A03000"
WARNING_CHARACTERS_PER_INCH = 10.5
WARNING_LINE_INCHES = 0.2


def show(description: str) -> None:
    """Display the current figure. `description` is its alt text, for screen readers.

    A figure drawn from an answer that fails its check says so, in the picture and in that text.
    """
    warning = take_figure_warning()
    if not hasattr(get_ipython(), "kernel"):
        if warning:
            _draw_warning(plt.gcf(), warning, "top")
        plt.show()
        return
    figure = plt.gcf()
    if warning:
        description = f"{warning} The picture may not match this description: {description}"
    display(build_mime_bundle(figure, description, warning), raw=True)
    plt.close(figure)


def build_mime_bundle(figure: Figure, description: str, warning: str = "") -> dict[str, Any]:
    """Return `figure` as a Jupyter MIME bundle, with alt text `description` and any `warning`.

    JupyterLab gives a bare PNG no alt text, hence the HTML.
    """
    buffer, bounds = io.BytesIO(), None
    if warning:
        width, height = figure.get_size_inches()
        bounds = Bbox.from_bounds(0, 0, width, height + _draw_warning(figure, warning, "bottom"))
    figure.savefig(
        buffer, format="png", dpi=100, bbox_inches=bounds, pil_kwargs={"compress_level": 3}
    )
    png = base64.b64encode(buffer.getvalue()).decode()
    description = " ".join(description.split())
    image = (
        f'<img alt="{html.escape(description)}" style="max-width: 100%" '
        f'src="data:image/png;base64,{png}">'
    )
    return {"text/html": image, "image/png": png, "text/plain": description}


def _draw_warning(figure: Figure, warning: str, vertical_alignment: str) -> float:
    """Write `warning` at the figure's top edge, and return the banner's height in inches."""
    lines = textwrap.wrap(warning, int(WARNING_CHARACTERS_PER_INCH * figure.get_figwidth()))
    lines.append("The lesson's text describes a correct answer.")
    figure.text(
        0.5,
        1,
        "\n".join(lines),
        ha="center",
        va=vertical_alignment,
        color="white",
        fontsize=10,
        fontweight="bold",
        bbox={"facecolor": WARNING_COLOUR, "edgecolor": "none", "pad": 3},
        in_layout=False,
    )
    return WARNING_LINE_INCHES * len(lines)
