"""A learner's work directory: start, status, refresh, doctor and progress."""
