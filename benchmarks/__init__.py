"""rlcourse beside its peers, measured in one run: `make benchmark`."""
