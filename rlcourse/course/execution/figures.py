"""A Matplotlib backend that, like Jupyter's, displays the open figures and closes them."""

import io

from IPython.display import publish_display_data
from matplotlib.backends.backend_agg import FigureCanvasAgg as FigureCanvas

__all__ = ["FigureCanvas", "show"]


def show(*_: object, **__: object) -> None:
    import matplotlib.pyplot as plt

    try:
        for number in plt.get_fignums()[:20]:
            image = io.BytesIO()
            plt.figure(number).savefig(image, format="png", dpi=80)
            publish_display_data({"image/png": image.getvalue()})
    finally:
        plt.close("all")
