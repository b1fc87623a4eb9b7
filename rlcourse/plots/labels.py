"""Position labels along their lines so that they do not overlap."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Text
from numpy.typing import NDArray

from rlcourse.core.arrays import Ints

Points = NDArray[np.complex128]  # x + iy, so that a rotation is a multiplication

LINE_FRACTIONS = np.linspace(0.12, 0.84, 37)  # candidate positions, as fractions of a line
PREFERRED_FRACTION = 0.4


def position_labels(ax: Axes, labels: Sequence[tuple[Text, Points]], slanted: bool) -> None:
    """Move each of `labels` to one of its candidate positions, which lie along its line.

    A label whose candidates coincide is fixed, and the others avoid it. If `slanted`, labels are
    rotated to match their lines. `ax` must have equal scales.
    """
    ax.figure.draw_without_rendering()  # type: ignore[union-attr]
    pixel_size = 1 / np.diff(ax.transData.transform([(0, 0), (1, 0)])[:, 0]).item()
    candidates = np.array([line for _, line in labels])  # [label, candidate]
    slopes = np.angle(np.gradient(candidates, axis=1)) * slanted
    slopes = (slopes + np.pi / 2) % np.pi - np.pi / 2  # never upside down
    widths, heights = pixel_size * np.transpose(
        [text.get_window_extent().size for text, _ in labels]
    )
    # A label is approximated by a row of discs, [label, candidate, disc].
    disc_offsets = (widths[:, None] * np.exp(1j * slopes))[..., None] * np.linspace(-0.45, 0.45, 9)
    chosen = _choose_candidates(candidates[..., None] + disc_offsets, 1.4 * heights.max())
    for (text, line), slope, k in zip(labels, slopes, chosen, strict=True):
        text.set(position=(line[k].real, line[k].imag), rotation=np.degrees(slope[k]))


def _choose_candidates(discs: Points, diameter: float) -> Ints:
    """Return a candidate index for each label, by coordinate descent on an overlap cost."""
    label_indices, lines = np.arange(len(discs)), discs.mean(axis=2)
    costs = abs(LINE_FRACTIONS - PREFERRED_FRACTION) + np.zeros(lines.shape)
    for i in label_indices:  # penalise covering another label's line, which is ambiguous
        covered = abs(discs[i, :, :, None] - lines[label_indices != i].ravel()) < diameter / 2
        costs[i] += 0.05 * covered.any(axis=2).sum(axis=1)
    chosen = costs.argmin(axis=1)
    penalties = np.ones(len(discs))  # each label's overlap penalty, which grows while it overlaps
    for _ in range(20):
        previous_total = penalties.sum()
        for i in label_indices:
            distances = abs(discs[i, :, :, None, None] - discs[label_indices, chosen]).min(
                axis=(1, 3)
            )
            overlaps = (distances < diameter) & (label_indices != i)
            chosen[i] = np.argmin(costs[i] + overlaps @ penalties)
            penalties += overlaps[chosen[i]]
        if penalties.sum() == previous_total:
            break
    return chosen
