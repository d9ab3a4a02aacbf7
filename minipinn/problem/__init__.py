"""A Problem: from the user's texts and declarations to residuals on a region.

problem.py is the public class, and equations.py holds all that a solver may know of it.
declarations.py, callables.py and laws.py check the names, and residual.py reads each equation and
condition. domain.py is the region, and unknowns.py what is inferred. switches.py and narrow.py find
where a formula jumps or is steep, and coverage.py checks what it reads at other points.
blocks/ puts the residuals at points, and tables/ reads data.
"""
