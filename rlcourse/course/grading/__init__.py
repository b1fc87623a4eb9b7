"""From a repaired notebook to scores."""
