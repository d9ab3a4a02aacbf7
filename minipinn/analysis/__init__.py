"""What can be read from a problem's formulas, for `train` and `solve` alike.

counting.py and components.py find missing conditions, and characteristics.py the paths of kinks.
accuracy.py makes a residual relative. skipped.py finds what a quadrature rule stepped over.
"""
