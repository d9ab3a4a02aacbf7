"""From text to formulas, and from formulas to numbers and LaTeX. Start with parser.py.

tokens.py and parser.py read a line. scope.py and places.py say what its words mean, within
limits.py. The result is SymPy algebra in the symbols of terms.py and complex_parts.py.
geometry/ rewrites vectors, coordinates and polygons, and unsupported.py names what cannot be said.
functions.py turns it into numbers, intervals.py into bounds, and latex.py and text.py into print.
jumps.py finds where a formula jumps; python.py and scan.py do so for a Python function.
"""
