"""Unknown constants and functions: fitting them to data, and their standard errors."""
