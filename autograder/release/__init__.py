"""Create a course, verify its assignments and release them."""
