"""Each problem of Paper A's Table 1 is solved by its exact solution."""

import numpy as np
import pytest

import minipinn as mp
from minipinn.notation.terms import coordinate
from minipinn.problem.blocks.collocation import collocate, on_grid

TABLE_1 = [
    "helmholtz",
    "laplace",
    "transport-gaussian",
    "transport-multiscale",
    "heat-single",
    "heat-multiscale",
    "wave-gaussian",
    "wave-multiscale",
    "cubic",
    "burgers",
    "sine-gordon",
    "klein-gordon",
]


class Exact:
    """Stands in for a network, and differentiates the exact solution with SymPy."""

    def __init__(self, problem):
        self.domain, self.formula = problem.equations.region, problem.exact_formulas["u"]

    def apply(self, field, operators, points):
        x = [coordinate(name) for name in self.domain.names]
        slopes = [self.formula.diff(*zip(x, k, strict=True)) for k in operators.orders.tolist()]
        return operators.weights @ [self.domain.evaluate(slope, points.x) for slope in slopes]


@pytest.mark.parametrize("name", TABLE_1)
def test_the_exact_solution_satisfies_the_equation_and_every_condition(name):
    problem = mp.catalog.get(name)
    domain = problem.equations.region
    blocks = collocate(problem.equations, on_grid(domain, domain.axes([23, 29])), merge=True)
    assert {block.residual.text for block in blocks} == {*problem.equation, *problem.conditions}
    assert len(blocks) >= 4
    for block in blocks:
        residual = block.value(block.inputs(Exact(problem), np.empty(0)))
        assert np.abs(residual).max() < 1e-11, block.residual.text


def test_the_catalogue_lists_them_and_suggests_a_name():
    assert set(TABLE_1) <= set(mp.catalog.names())
    with pytest.raises(mp.ProblemError, match="Did you mean 'helmholtz'"):
        mp.catalog.get("Helmholz")
