"""Paper A's method on NumPy arrays. This is the code that `train` runs.

It knows nothing of text, SymPy, patches, JAX, plots or files, and imports only kernels/. Read
kernels/twin.py first, and then:

symbol.py      σ from an operator's coefficients, and p = |σ|²
sampling.py    the first frequencies w: a Gaussian cloud, or near the zeros of p
network.py     the sum of waves f, with its parameters a, b and w, and their layout in θ
block.py       a residual at its collocation points, and how to differentiate it
loss.py        the weighted mean squares of the blocks, and their gradient
optimisers.py  gradient descent and Adam
loop.py        one step after another

ridges.py and polynomials.py make the sampling fast, and can wait. Throughout, m counts frequencies,
n points, d coordinates and q operators.
"""
