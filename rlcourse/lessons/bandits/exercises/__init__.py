"""The exercises of lesson `01_bandits`."""
