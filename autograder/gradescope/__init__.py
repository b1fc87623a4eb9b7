"""Run the standard grading job on Gradescope."""

ASSIGNMENT_FILENAME = "assignment.pickle"  # read only by the code in the same zip
