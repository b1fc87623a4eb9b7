"""The exercises of lesson `06_nstep_lambda`."""
