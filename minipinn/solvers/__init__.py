"""train and solve, and the Solution that they return."""
