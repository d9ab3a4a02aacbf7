"""solve: frozen Fourier features on patches, fitted by least squares and refined adaptively.

loop.py has the loop, so read it first. Its four steps are:

fit       fitting.py, which runs newton.py on rows that rows.py weights, clear of poles.py
estimate  estimate/
mark      policy.py and marking.py, with the types of actions.py
refine    refine.py; hidden.py splits the cells that hide a narrow feature

Before the loop, plans.py chooses the features and guesses.py a start, and search.py tries one plan
after another. After it, verdict/ judges the result, and solve.py returns it. evolution/ adds time
windows, on_lattice/ a quicker fit for evolutions on a box, and inference/ constants to infer.
eigen/ finds modes with the same loop.
"""
