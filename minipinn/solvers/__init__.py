"""train, and the Solution that it returns."""
