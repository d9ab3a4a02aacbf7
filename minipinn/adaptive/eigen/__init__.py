"""eigen: the loop of `solve`, with a fit that finds modes. Start at eigen.py.

pencil.py makes a source problem of it, and spectrum.py has the fit, by krylov.py. reach.py and
edges.py see that no mode can hide from the mesh, and modes.py makes the modes orthonormal.
"""
