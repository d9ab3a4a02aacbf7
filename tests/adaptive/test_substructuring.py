"""FormulaBlock-sparse least squares against the dense answer from LAPACK's SVD."""

import itertools

import numpy as np
import pytest

from minipinn.piecewise.factors import Bordered
from minipinn.piecewise.substructuring import Substructured, TooLarge


def grid(n):
    """The pairs of neighbours among n × n blocks."""
    k = np.arange(n * n).reshape(n, n)
    return [
        *zip(k[:-1].flat, k[1:].flat, strict=True),
        *zip(k.T[:-1].flat, k.T[1:].flat, strict=True),
    ]


# The number of blocks, and the groups of them that share rows.
LAYOUTS = {
    "one block": (1, []),
    "no joins": (3, []),
    "chain": (5, list(itertools.pairwise(range(5)))),
    "ring": (4, [(0, 1), (1, 2), (2, 3), (3, 0)]),
    "grid": (16, grid(4)),
    "two islands": (5, [(0, 3), (1, 2), (2, 4)]),
    "rows in three and four blocks": (5, [(0, 1, 2), (1, 2, 3, 4), (0, 4)]),
}


class Matrix:
    """Random blocks of unequal widths, with their rows shuffled."""

    def __init__(self, count, joins, own=12):
        self.rng = rng = np.random.default_rng(0)
        touched = [(k,) for k in range(count)] * own + joins * 4
        touched = [touched[i] for i in rng.permutation(len(touched))]
        self.rows = [np.flatnonzero([k in row for row in touched]) for k in range(count)]
        self.blocks = [rng.normal(size=(len(r), 5 + k % 3)) for k, r in enumerate(self.rows)]
        self.floors = [np.zeros(block.shape[1]) for block in self.blocks]
        self.y = rng.normal(size=len(touched))

    def dense(self):
        columns = [np.zeros((len(self.y), block.shape[1])) for block in self.blocks]
        for part, rows, block in zip(columns, self.rows, self.blocks, strict=True):
            part[rows] = block
        return np.hstack(columns)

    def factor(self, **options):
        return Substructured(self.rows, [b.copy() for b in self.blocks], self.floors, **options)


def lstsq(J, y):
    return np.linalg.lstsq(J, y, rcond=None)[0]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_solution_and_the_remainder_agree_with_lstsq(layout):
    matrix = Matrix(*LAYOUTS[layout])
    J, factors = matrix.dense(), matrix.factor()
    for y in (matrix.y, matrix.y[::-1].copy()):
        x = lstsq(J, y)
        np.testing.assert_allclose(factors.solve(y), x, atol=1e-11)
        np.testing.assert_allclose(factors.remainder(y), y - J @ x, atol=1e-11)


def test_blocks_that_only_their_joins_determine():
    matrix = Matrix(*LAYOUTS["grid"], own=2)
    np.testing.assert_allclose(
        matrix.factor().solve(matrix.y), lstsq(matrix.dense(), matrix.y), atol=1e-9
    )


def test_the_units_of_the_columns_do_not_matter():
    matrix = Matrix(*LAYOUTS["grid"])
    x = lstsq(matrix.dense(), matrix.y)
    units = [10 ** matrix.rng.uniform(-30, 30, block.shape[1]) for block in matrix.blocks]
    matrix.blocks = [block * unit for block, unit in zip(matrix.blocks, units, strict=True)]
    np.testing.assert_allclose(matrix.factor().solve(matrix.y) * np.hstack(units), x, atol=1e-11)


def test_nearly_dependent_columns_cost_no_digits_of_the_fit():
    """The normal equations would leave a residual of about 1e-8."""
    matrix = Matrix(*LAYOUTS["grid"], own=40)
    matrix.blocks = [np.vander(matrix.rng.uniform(size=len(rows)), 25) for rows in matrix.rows]
    matrix.floors = [np.zeros(25)] * 16
    J = matrix.dense()
    y = J @ matrix.rng.normal(size=J.shape[1])
    assert np.linalg.cond(J) > 1e14
    assert np.linalg.norm(J @ matrix.factor().solve(y) - y) < 1e-12 * np.linalg.norm(y)


def test_a_floor_keeps_a_column_of_rounding_error_from_being_used():
    matrix = Matrix(*LAYOUTS["chain"])
    matrix.blocks[0][:, 0] *= 1e-40
    matrix.floors[0][0] = 1
    x = matrix.factor().solve(matrix.y)
    assert abs(x[0]) < 1e-6
    np.testing.assert_allclose(x[1:], lstsq(matrix.dense()[:, 1:], matrix.y), atol=1e-11)


def test_the_weakest_direction_is_the_one_that_the_joins_leave_loose():
    """Each block fixes all but its mean, and the joins fix all but the common mean."""
    matrix = Matrix(*LAYOUTS["chain"])
    J = matrix.dense()
    for block, rows in zip(matrix.blocks, matrix.rows, strict=True):
        touching = sum(np.isin(rows, other) for other in matrix.rows)
        block[:, 0] -= J[rows].sum(axis=1) / touching + 1e-5 * matrix.rng.normal(size=len(rows))
    J, x = matrix.dense(), matrix.factor().weakest(matrix.rng)
    assert np.linalg.norm(J @ x) == pytest.approx(1, rel=1e-3)
    assert np.linalg.norm(x) == pytest.approx(1 / np.linalg.svd(J)[1][-1], rel=1e-2)


def test_only_a_changed_block_is_factored_again():
    matrix = Matrix(*LAYOUTS["grid"])
    first = matrix.factor()
    matrix.blocks[5][3, 2] += 1e-6
    matrix.floors[9] += 1
    second = matrix.factor(earlier=first.locals)
    assert [k for k in range(16) if second.factors[k] is not first.factors[k]] == [5, 9]
    assert second.work < first.work and len(second.locals) == 16
    np.testing.assert_allclose(second.solve(matrix.y), lstsq(matrix.dense(), matrix.y), atol=1e-11)


def test_equal_blocks_share_their_factors():
    matrix = Matrix(*LAYOUTS["no joins"])
    matrix.blocks, matrix.floors = [matrix.blocks[0]] * 3, [matrix.floors[0]] * 3
    factors = matrix.factor()
    assert len(factors.locals) == 1
    np.testing.assert_allclose(factors.solve(matrix.y), lstsq(matrix.dense(), matrix.y), atol=1e-11)


def test_blocks_with_the_same_sums_are_told_apart():
    matrix = Matrix(*LAYOUTS["no joins"])
    matrix.blocks = [np.round(8 * block) for block in matrix.blocks]
    first = matrix.factor()
    matrix.blocks[1][:2, :2] += [[1, -1], [-1, 1]]
    x = matrix.factor(earlier=first.locals).solve(matrix.y)
    np.testing.assert_allclose(x, lstsq(matrix.dense(), matrix.y), atol=1e-11)


@pytest.mark.parametrize("limit", ["memory", "work"])
def test_too_large_a_matrix_is_refused_before_it_is_touched(limit):
    matrix = Matrix(*LAYOUTS["grid"])
    J = matrix.dense()
    with pytest.raises(TooLarge):
        Substructured(matrix.rows, matrix.blocks, matrix.floors, **{limit: 1e4})
    np.testing.assert_array_equal(matrix.dense(), J)
    matrix.factor(**{limit: 1e8})


def test_the_work_grows_about_linearly_with_the_blocks():
    """For nine times as many, a dense QR would take 729 times the work."""
    small, large = (Matrix(n * n, grid(n)).factor().work for n in (6, 18))
    assert large < 9**1.5 * small


@pytest.mark.parametrize("constants", [0, 1, 3])
@pytest.mark.parametrize("damping", [0.0, 5.0])
def test_dense_columns_and_their_damping_agree_with_lstsq(constants, damping):
    matrix = Matrix(*LAYOUTS["grid"])
    J, C = matrix.dense(), matrix.rng.normal(size=(len(matrix.y), constants))
    weights = damping * np.arange(1, constants + 1)
    factors = Bordered(matrix.factor(), C)
    factors.damp(np.ones(constants))  # a later damping replaces this one
    factors.damp(weights)
    whole = np.block([[J, C], [np.zeros((constants, J.shape[1])), np.diag(weights)]])
    x = lstsq(whole, np.r_[matrix.y, np.zeros(constants)])
    np.testing.assert_allclose(factors.solve(matrix.y), x, atol=1e-11)


def test_a_dense_column_that_the_blocks_can_imitate_is_the_weakest_direction():
    matrix = Matrix(*LAYOUTS["grid"])
    J = matrix.dense()
    C = (J @ matrix.rng.normal(size=J.shape[1]) + 1e-9 * matrix.y)[:, None]
    factors = Bordered(matrix.factor(), C)
    factors.damp(np.zeros(1))
    x = factors.weakest(matrix.rng)
    assert abs(x[-1]) > 1e5 and np.linalg.norm(np.c_[J, C] @ x) < 10
