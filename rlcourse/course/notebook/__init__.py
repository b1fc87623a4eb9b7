"""Parse a student's notebook, match its cells with the instructor's, and repair it."""
