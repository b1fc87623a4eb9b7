"""The lessons as files: find them, hand them out, read them back and run them."""
