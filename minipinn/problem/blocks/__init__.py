"""Residuals at collocation points: what `train` and `solve` evaluate and differentiate.

Start at block.py. compiling.py does its symbolic work, and collocation.py makes a block for each
residual. points.py chooses the points of `train`, with scatter.py, own_points.py and resolution.py.
elsewhere.py chooses those of a delay or an integral, with quadrature.py and subdivision.py.
"""
