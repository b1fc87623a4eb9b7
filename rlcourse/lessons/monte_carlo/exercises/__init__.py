"""The exercises of lesson `04_monte_carlo`."""
