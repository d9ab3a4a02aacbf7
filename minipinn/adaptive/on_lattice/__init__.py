"""Evolutions on a lattice: the choice of its size and of the windows, and the error of the result.

minipinn/lattice/ has the fit. Start at march.py, which judges each fit by trial.py and tails.py.
Before it, initial.py and rough.py choose the features. Beside it run second.py, for the estimate,
and budget.py. After it, result.py gives the verdict, and says when the patches take over.
"""
