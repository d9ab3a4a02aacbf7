"""Eigenvalues and modes, by the same adaptive loop. Start at eigen.py."""
