"""Optimisers. They see parameters and gradients, never a PDE."""
