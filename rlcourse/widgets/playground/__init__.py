"""Paint a gridworld, and watch algorithms work on it beside the exact solution.

board, settings, algorithms   the user's inputs
exact                         the exact solution that each algorithm approximates
run, learner, planner         step-by-step execution of an algorithm
comparison                    a learner's rule against the library's
formatting, grid, chart, page rendering as text, SVG and HTML
playground                    the public class
controls                      the widgets, which call its methods
"""

from rlcourse.widgets.playground.playground import Playground

__all__ = ["Playground"]
