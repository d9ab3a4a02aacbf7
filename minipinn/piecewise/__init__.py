"""Fields made of one series on each patch, and their block least squares.

patches.py evaluates such a field, and space.py lays out its coefficients. mesh.py makes the
patches, from the shapes of geometry.py and the frequencies of basis.py. nodes.py puts every
residual, and the joins of joins.py, at the points of placing.py. system.py gives their Jacobian,
which factors.py and substructuring.py factor. marching.py cuts time into windows.
"""
