"""solve: frozen Fourier features, fitted by Gauss-Newton and grown until the residual is small.

In reading order:

solve.py       the entry point
plans.py       which kinds of features, and whether time can be cut into windows
basis.py       which frequencies, for a given size on each axis
nodes.py       which points
guesses.py     which function to start from
newton.py      one fit, at one size
attempt.py     that fit, checked on unseen points, with an estimate of its error
resolution.py  how large the data and the fit say that each axis must be
growth.py      what to try next
search.py      the loop over fits and over time windows
handover.py    how one window joins the next
verdict.py     whether to trust the result
"""
