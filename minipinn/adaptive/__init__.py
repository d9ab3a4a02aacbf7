"""solve: frozen Fourier features on patches, fitted by Gauss-Newton and refined adaptively.

adapt.py has the loop, so read it first. Its four steps are:

fit       newton.py on the blocks of nodes.py, at the points of placing.py, weighted by rows.py
estimate  estimate.py, from residuals.py, tails.py and stability.py, at the points of sample.py
mark      policy.py and marking.py, with the types of actions.py and the numbers of constants.py
refine    refine.py, on the cells of mesh.py; hidden.py splits those that hide a narrow feature

Before the loop, geometry.py reads the planes and curves from the text, plans.py chooses among the
features of basis.py, and guesses.py gives a start. After it, enriched.py checks the estimate,
verdict.py judges the result, with misfit.py for the data and identify.py for the constants, and
solve.py returns it. With constants to infer, inverse.py wraps the loop: it finds the places of
narrow features, and tries the other constants of restarts.py. uncertainty.py gives standard errors.

eigen.py finds modes with the same steps. pencil.py turns its problem into a source problem,
krylov.py is Arnoldi's method, and spectrum.py has the loop. reach.py sees that no
mode can hide from the mesh, and modes.py makes the modes orthonormal and finds their errors.
"""
