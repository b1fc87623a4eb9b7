"""A synthetic class, for trying and benchmarking the grader."""
