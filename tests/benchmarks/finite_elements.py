"""Finite elements of degree four, as yardsticks (pip install scikit-fem). Name one or more parts:

python tests/benchmarks/finite_elements.py corner   an L-shape: error and time beside solve's
python tests/benchmarks/finite_elements.py hole     a plate with a small hole, likewise
python tests/benchmarks/finite_elements.py flows    refine two flows; rewrite tests/data/flows.toml

With --alone, corner and hole leave solve out. The time of the elements covers meshing, assembly and
solution, but not the choice of the mesh, which was graded by hand. Their error is the relative L²
error by quadrature; that of solve is Solution.error().
"""

import json
import sys
import textwrap
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import skfem
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.stats import qmc
from skfem.models import laplace

import minipinn as mp
from minipinn.analysis.accuracy import unseen_axes

P4, P3 = skfem.ElementTriP4(), skfem.ElementTriP3()
TOLERANCES = (1e-4, 1e-6, 1e-8)
CENTRE, RADIUS = 0.3 + 0.17j, 0.01
REYNOLDS = 100

CORNER = {
    "equation": "laplacian(u) = 0",
    "domain": {"x": [-1, 1], "y": [-1, 1]},
    "conditions": ["u = g on boundary"],
    "where": ["x <= 0 or y <= 0"],
    "parameters": {"g": "(x^2 + y^2)^(1/3) * cos(2/3*atan2(y - x, -x - y))"},
    "exact": "g",
}
SQUARED = f"(x - {CENTRE.real})^2 + (y - {CENTRE.imag})^2"
HOLE = CORNER | {
    "conditions": [f"u = 0 on {SQUARED} = {RADIUS}^2", "u = g on rest"],
    "where": [f"{SQUARED} >= {RADIUS}^2"],
    "parameters": {"g": f"log(({SQUARED})/{RADIUS}^2)/2"},
}
FLOW = {
    "equation": [
        "u*u_x + v*u_y + p_x = laplacian(u)/Re",
        "u*v_x + v*v_y + p_y = laplacian(v)/Re",
        "u_x + v_y = 0",
    ],
    "fields": ["u", "v", "p"],
    "parameters": {"Re": REYNOLDS},
}
CAVITY = FLOW | {
    "domain": {"x": [0, 1], "y": [0, 1]},
    "conditions": [
        "u(y=1) = 1",
        "u(y=0) = 0",
        "u(x=0) = 0",
        "u(x=1) = 0",
        "v = 0 on boundary",
        "p(x=0.5, y=0.5) = 0",
    ],
}
STEP = FLOW | {  # the full height and the mean speed of the inflow are both one
    "domain": {"x": [-1, 7], "y": [0, 1]},
    "where": ["x >= 0 or y >= 0.5"],
    "conditions": [
        "u(x=-1) = 24*(y - 0.5)*(1 - y)",
        "u_x(x=7)/Re = p(x=7)",
        "v_x(x=7) = 0",
        "u = 0 on rest",
        "v = 0 on rest",
    ],
}


def timed(function, *arguments, **keywords):
    start = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start


# Laplace's equation. A point of the plane is a complex number.


@dataclass(repr=False)
class CurvedMesh(skfem.MeshTri2):
    elem: type = skfem.ElementTriP4


def along(corners, s):
    """The point of a polygon that lies `s` sides from its start."""
    return np.interp(s, np.arange(len(corners)), corners)


def triangles(nodes):
    """Two triangles for each cell of a grid of nodes, as three rows."""
    a, b, c, d = nodes[:-1, :-1], nodes[1:, :-1], nodes[1:, 1:], nodes[:-1, 1:]
    return np.hstack([np.reshape(three, (3, -1)) for three in ([a, b, c], [a, c, d])])


def corner_mesh(n):
    """Copies of the outer edge that shrink toward the corner, ever faster, round a fan."""
    edge = along([1j, -1 + 1j, -1, -1 - 1j, -1j, 1 - 1j, 1], np.linspace(0, 6, 6 * n + 1))
    z = np.outer(np.linspace(0, 1, 4 * n + 1)[1:] ** 4, edge)
    nodes = 1 + np.arange(z.size).reshape(z.shape)
    fan = [0 * nodes[0, 1:], nodes[0, :-1], nodes[0, 1:]]
    z = np.r_[0, z.ravel()]
    return skfem.MeshTri(np.array([z.real, z.imag]), np.hstack([fan, triangles(nodes)]))


def hole_mesh(n):
    """Curved rings that grow geometrically from the circle to the square."""

    def place(out, round_):
        ray = along([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j, 1 + 1j], round_ / n) - CENTRE
        z = CENTRE + ray * (RADIUS / abs(ray)) ** (1 - out / (2 * n))
        return np.array([z.real, z.imag])

    index = np.indices((2 * n + 1, 4 * n + 1)).reshape(2, -1)
    cut = triangles(np.arange(index.shape[1]).reshape(2 * n + 1, -1))  # the rings, cut open
    closed = (4 * n * index[0] + index[1] % (4 * n))[cut]
    order = np.argsort(closed, axis=0)  # neighbours must agree on the direction of their edge
    cut, closed = (np.take_along_axis(t, order, axis=0) for t in (cut, closed))
    straight = skfem.MeshTri(place(*index[:, index[1] < 4 * n]), closed)
    dofs, weights = skfem.Dofs(straight, P4), np.c_[1 - P4.doflocs.sum(axis=1), P4.doflocs]
    points = np.empty((2, dofs.N))
    points[:, dofs.element_dofs] = place(*(weights @ index[:, cut]))
    return CurvedMesh(points, closed)


def harmonic(make_mesh, n, exact):
    basis = skfem.Basis(make_mesh(n), P4, intorder=8)
    given = exact(basis.doflocs[0] + 1j * basis.doflocs[1])
    A, b, u, free = skfem.condense(laplace.assemble(basis), 0 * given, x=given, D=basis.get_dofs())
    factors = splu(A.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    u[free] = factors.solve(b)
    return basis.mesh, u


def compare(name, keywords, make_mesh, sizes, exact):
    harmonic(make_mesh, sizes[0], exact)  # neither side is timed on its first call
    runs = []
    for n in sizes:
        (mesh, u), seconds = timed(harmonic, make_mesh, n, exact)
        basis = skfem.Basis(mesh, P4, intorder=14)
        x, y = np.asarray(basis.global_coordinates())
        right = exact(x + 1j * y)
        wrong = np.asarray(basis.interpolate(u)) - right
        error = np.sqrt(np.sum(wrong**2 * basis.dx) / np.sum(right**2 * basis.dx))
        runs.append((error, seconds))
        print(f"{name}: elements, {len(u):6} unknowns: {error:.1e} in {seconds:.3f} s", flush=True)
    if "--alone" in sys.argv:
        return
    problem = mp.Problem(**keywords)
    mp.solve(mp.catalog.get("cubic"), progress=False)
    for tol in TOLERANCES:
        with warnings.catch_warnings(action="ignore", category=mp.ConvergenceWarning):
            u, ours = timed(mp.solve, problem, tol=tol, progress=False)
        error = u.error()
        reached, theirs = next((run for run in runs if run[0] <= error), runs[-1])
        print(
            f"{name}: solve, tol={tol:.0e}: {error:.1e} in {ours:.2f} s, "
            f"{ours / theirs:.1f}x the time of the elements for {reached:.1e}",
            flush=True,
        )


def corner():
    def exact(z):
        return ((z / np.exp(1.25j * np.pi)) ** (2 / 3)).real

    compare("corner", CORNER, corner_mesh, (1, 2, 3, 4, 6, 8, 12, 16), exact)


def hole():
    def exact(z):
        return np.log(abs(z - CENTRE) / RADIUS)

    compare("hole", HOLE, hole_mesh, (2, 3, 4, 6, 8, 12, 16, 24), exact)


# Steady Navier-Stokes flow.


def graded(start, end, n, power):
    """The ends of n cells that shrink toward `start`."""
    return start + (end - start) * np.linspace(0, 1, n + 1) ** power


def cavity(n):
    x = np.union1d(graded(0, 0.5, n, 3), graded(1, 0.5, n, 3))
    y = np.union1d(graded(0, 0.4, n // 2, 1), graded(1, 0.4, n, 3).clip(0.4).round(12))
    mesh = skfem.MeshTri.init_tensor(x, y)

    def lid(x, y):  # the corners belong to the walls, so that nothing leaks through them
        return 1.0 * ((y > 1 - 1e-12) & (abs(x - 0.5) < 0.5 - 1e-12))

    return navier_stokes(mesh, mesh.boundary_facets(), lid)


def step(n):
    x = [graded(0, -0.5, n, 4), graded(-1, -0.5, n // 4, 1), graded(0, 0.5, n, 4)]
    x = np.unique(np.concatenate([*x, graded(0.5, 4, n, 1.2), graded(7, 4, n // 2, 1.5)]))
    y = np.union1d(graded(0.5, 0, n, 3), graded(0.5, 1, n, 3))
    mesh = skfem.MeshTri.init_tensor(x, y)
    mesh = mesh.remove_elements(mesh.elements_satisfying(lambda p: (p[0] < 0) & (p[1] < 0.5)))
    fixed = mesh.facets_satisfying(lambda p: p[0] < 7 - 1e-12, boundaries_only=True)
    return navier_stokes(mesh, fixed, lambda x, y: 24 * (y - 0.5) * (1 - y) * (x < -1 + 1e-12))


def navier_stokes(mesh, fixed, given):
    """Newton's method on Taylor-Hood elements. Returns the velocity, as a function of points.

    On the facets `fixed`, u is `given` and v is zero. The others get the natural condition.
    """
    basis = skfem.Basis(mesh, P4, intorder=11)
    pressure, n = basis.with_element(P3), basis.N
    viscous = laplace.assemble(basis) / REYNOLDS
    Bx, By = (
        skfem.BilinearForm(lambda a, q, _, i=i: -a.grad[i] * q).assemble(basis, pressure)
        for i in (0, 1)
    )
    carry = skfem.BilinearForm(lambda a, b, w: (w.u * a.grad[0] + w.v * a.grad[1]) * b)
    weigh = skfem.BilinearForm(lambda a, b, w: w.c * a * b)

    held, state = basis.get_dofs(fixed).all(), np.zeros(2 * n + pressure.N)
    state[held] = given(*basis.doflocs[:, held])
    free = np.setdiff1d(np.arange(len(state)), np.r_[held, n + held])
    if len(fixed) == len(mesh.boundary_facets()):  # then the pressure needs a level
        free = np.setdiff1d(free, 2 * n + np.argmin(np.hypot(*(pressure.doflocs - 0.5))))

    change = np.inf
    for count in range(30):
        about = state * (count > 0)  # the first step finds the Stokes flow
        u, v = basis.interpolate(about[:n]), basis.interpolate(about[n : 2 * n])
        A = viscous + carry.assemble(basis, u=u, v=v)
        picard = sparse.bmat([[A, None, Bx.T], [None, A, By.T], [Bx, By, None]], "csr")
        if change > 1e-2:  # near the answer the last factors will do
            slopes = sparse.bmat([[weigh.assemble(basis, c=c) for c in f.grad] for f in (u, v)])
            slopes.resize(picard.shape)
            solve = factorise((picard + slopes).tocsr()[free][:, free], np.sum(free < 2 * n))
        update = np.zeros_like(state)
        update[free] = solve((picard @ state)[free])
        state -= update
        change = abs(update[: 2 * n]).max()
        if change < 1e-9:
            break
    else:
        raise RuntimeError(f"Newton's method stalled at a change of {change:.0e}.")

    def velocity(points):
        parts = np.array_split(points, 1 + len(points) // 500)  # the search for cells is dense
        probes = sparse.vstack([basis.probes(part.T) for part in parts])
        return np.array([probes @ state[:n], probes @ state[n : 2 * n]])

    return velocity, len(free)


def factorise(matrix, velocities):
    """An approximate inverse. A tiny diagonal for the pressures avoids pivoting, and its fill."""
    schur = matrix[velocities:, :velocities].power(2) @ (1 / abs(matrix.diagonal()[:velocities]))
    shifted = matrix - sparse.diags(np.r_[np.zeros(velocities), 1e-9 * schur])
    return splu(shifted.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve


def distance(a, b):
    return np.linalg.norm(a - b) / np.linalg.norm(b)


def toml(value):
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {toml(item)}" for key, item in value.items()) + " }"
    text = json.dumps(value)
    if len(text) < 85:
        return text
    rows = map(json.dumps, value) if isinstance(value[0], str) else textwrap.wrap(text[1:-1], 94)
    return "[\n" + "".join(f"    {row.rstrip(',')},\n" for row in rows) + "]"


def flows():
    text = (
        "# Steady flows at Re 100, from P4-P3 Taylor-Hood elements on graded meshes. Written by\n"
        "# `python tests/benchmarks/finite_elements.py flows`. `accuracy` is the relative change\n"
        "# of the velocities at these points between the two finest meshes.\n"
    )
    for name, keywords, flow in [("cavity", CAVITY, cavity), ("backward-step", STEP, step)]:
        low, high = np.transpose(list(keywords["domain"].values()))
        points = qmc.scale(qmc.Halton(2, scramble=False).random(100)[1:], low, high).round(4)
        points = points[(points[:, 0] > 0) | (points[:, 1] > 0.5)][:60]
        grid = np.empty((0, 2))
        if flow is cavity:  # the points of Solution.error
            problem = mp.catalog.get("cavity")
            grid = problem.equations.region.grid(unseen_axes(problem.equations.region)).x
            ours = np.array([problem.exact[field](*grid.T) for field in "uv"])
        last = None
        for n in (8, 12, 16, 24):
            (velocity, unknowns), seconds = timed(flow, n)
            values = np.split(velocity(np.r_[points, grid]), [len(points)], axis=1)
            report = f"{name}: {unknowns} unknowns in {seconds:.1f} s"
            if last:
                accuracy = distance(last[0], values[0])
                report += f", changed by {accuracy:.1e} at the points"
            if last and len(grid):
                report += f" and {distance(last[1], values[1]):.1e} on the grid"
                report += f"; the catalogue differs by {distance(ours, values[1]):.1e}"
            print(report, flush=True)
            last = values
        right = dict(zip("xyuv", np.r_[points.T, values[0].round(9)].tolist(), strict=True))
        text += f"\n[{name}]\naccuracy = {accuracy:.1e}\nunknowns = {unknowns}\n"
        for title, table in [("problem", keywords), ("right", right)]:
            text += f"[{name}.{title}]\n" + "".join(f"{k} = {toml(v)}\n" for k, v in table.items())
    (Path(__file__).parents[1] / "data" / "flows.toml").write_text(text, "utf-8")


if __name__ == "__main__":
    for part in [word for word in sys.argv[1:] if word != "--alone"] or ["corner", "hole"]:
        {"corner": corner, "hole": hole, "flows": flows}[part]()
