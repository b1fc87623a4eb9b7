"""The exercises of lesson `00_welcome`."""
