"""Evolutions on a box, by dividing the residual by the symbol.

On a lattice of frequencies the symbol σ is diagonal, so the step u ← u − r/σ lets the errors at all
frequencies fade together. Read in this order:

axes.py       the lattice: waves along each axis, and their transforms
nodes.py      the same in time, for one window
symbol.py     σ on both, and the division by it
window.py     the residual r, and the iteration
walls.py      what conditions on the faces add
evolution.py  which problems all this applies to
series.py     a finished window, as a function

adaptive/on_lattice/ chooses the lattice and the windows.
"""
