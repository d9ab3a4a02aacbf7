"""Can the finished result be trusted, and if not, why not? Start at verdict.py."""
