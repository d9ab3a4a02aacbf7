"""What `solve` and `train` return: the fields as functions, their diagnostics and their file."""
