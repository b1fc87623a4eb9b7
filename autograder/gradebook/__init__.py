"""nbgrader's gradebook, and the final grades that are computed from it."""
