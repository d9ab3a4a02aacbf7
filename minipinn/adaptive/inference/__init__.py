"""Unknown constants and functions: fitting them to data, and their standard errors.

Before the loop, regression.py fits the data alone. Within it, prior.py keeps unknown functions
smooth. After it, restarts.py looks for other minima, and inverse.py follows them. uncertainty.py
gives standard errors, identify.py finds free constants, and misfit.py tells noise from a pattern.
"""
