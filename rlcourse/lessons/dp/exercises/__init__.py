"""The exercises of lesson `03_dp`."""
