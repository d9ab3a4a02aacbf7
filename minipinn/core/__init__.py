"""The method of Paper A (Molina et al., arXiv 2610.03378) on NumPy arrays. `train` runs this code.

It knows nothing of text, SymPy, patches, JAX, plots or files, and imports only kernels/. Read
kernels/twin.py first, and then:

symbol.py      σ from an operator's coefficients, and p = |σ|²
sampling.py    the first frequencies w: a Gaussian cloud, or near the zeros of p
network.py     the sum of waves f, with its parameters a, b and w, and their layout in θ
block.py       a residual at its collocation points, and how to differentiate it
loss.py        the weighted mean squares of the blocks, and their gradient
optimisers.py  gradient descent and Adam
loop.py        one step after another

ridges.py and polynomials.py make the sampling fast, and can wait.

A field is one unknown function, such as u. Collocation points are the places at which an equation
or a condition is checked. A kernel is one of the few routines that do the heavy arithmetic.
Throughout, m counts frequencies, n points, d coordinates and q operators.

This trains u_t = 0.1·u_xx, with u = sin(πx) at t = 0 and u = 0 at both ends:

    rng, axis = np.random.default_rng(0), np.linspace(0, 1, 20)
    heat, identity = {(1, 0): 1.0, (0, 2): -0.1}, Operators.of({(0, 0): 1.0})
    inside, start, ends = grid([axis, axis]), grid([axis[:1], axis]), grid([axis, axis[[0, -1]]])
    blocks = [
        linear_block("equation", Probe(0, Operators.of(heat), inside), 0),
        linear_block("initial", Probe(0, identity, start), np.sin(np.pi * axis)),
        linear_block("boundary", Probe(0, identity, ends), 0),
    ]
    w = informed(100, squared_symbol([heat], 2), 1.0, np.full(2, 3.0), np.full(2, np.inf), rng)
    layout = Layout(near_zero(w, 1, 1e-3, rng))
    loss = Loss(blocks, layout)
    now, _ = descend(loss, partial(adam, lr=3e-3), loss(layout.pack(layout.first)), 500)
    u = layout.unpack(now.theta).apply(0, identity, Points(np.array([[1.0, 0.5]])))
"""
