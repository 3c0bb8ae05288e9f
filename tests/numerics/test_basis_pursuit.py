import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import fft, sparse
from scipy.optimize import linprog, nnls
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import unmix

PLANTED = np.r_[1.0, -2, 3, -1, 2, np.zeros(123)]
A = np.random.default_rng(0).standard_normal((50, 128)) / np.sqrt(50)
B = A @ PLANTED

MATRICES = {
    "gaussian": lambda g, rng: g,
    "binary": lambda g, rng: (g > 0) * 1.0,
    "signs": lambda g, rng: np.sign(g),
    "mostly zero": lambda g, rng: (g > 1.3) * 1.0,
    "repeated columns": lambda g, rng: g[:, rng.integers(len(g.T) // 3 + 1, size=len(g.T))],
    "low rank": lambda g, rng: g[:, :3] @ rng.standard_normal((len(g.T[:3]), len(g.T))),
    "nearly parallel": lambda g, rng: g[:, :1] + 1e-3 * g,
}


def random_problem(kind, seed, noise):
    rng = np.random.default_rng(seed)
    matrix = MATRICES[kind](rng.standard_normal(rng.integers(1, [40, 120])), rng)
    x = rng.integers(-3, 4, len(matrix.T)) * (rng.random(len(matrix.T)) < 0.1)
    error = noise * rng.standard_normal(len(matrix))
    return matrix, matrix @ x + error, float(np.linalg.norm(error))


@pytest.mark.filterwarnings("ignore:The longest column")
@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(list(MATRICES)), st.integers(0, 10**6), st.sampled_from([0, 1e-4, 0.1, 1]))
def test_the_dual_proves_the_solution_optimal(kind, seed, noise):
    matrix, b, radius = random_problem(kind, seed, noise)
    found = unmix.basis_pursuit(matrix, b, radius)
    assert np.linalg.norm(matrix @ found.x - b) <= radius + 1e-11 * np.linalg.norm(b)
    assert np.abs(matrix.T @ found.dual).max() <= 1 + 1e-9
    lower_bound = b @ found.dual - radius * np.linalg.norm(found.dual)
    assert np.abs(found.x).sum() == pytest.approx(lower_bound, rel=1e-8, abs=1e-12)
    assert found.l1_norm - found.gap == pytest.approx(lower_bound, rel=1e-9, abs=1e-12)
    assert len(found.support) <= np.linalg.matrix_rank(matrix)


@pytest.mark.parametrize("kind", MATRICES)
@pytest.mark.parametrize("seed", range(3))
def test_radius_zero_agrees_with_a_linear_program(kind, seed):
    matrix, b, _ = random_problem(kind, seed, 0)
    program = linprog(np.ones(2 * len(matrix.T)), A_eq=np.hstack([matrix, -matrix]), b_eq=b)
    assert unmix.basis_pursuit(matrix, b).l1_norm == pytest.approx(program.fun, rel=1e-7)


def test_an_identity_matrix_gives_soft_thresholding():
    found = unmix.basis_pursuit(np.eye(4), [3, -2, 0.5, 0], radius=1.5)
    np.testing.assert_allclose(found.x, [2, -1, 0, 0], rtol=1e-12)


@pytest.mark.parametrize("matrix_unit", [1, 1e-9, 1e9, 1e-170, 1e170])
@pytest.mark.parametrize("b_unit", [1, 1e-9, 1e9])
def test_zeros_are_true_at_any_scale(matrix_unit, b_unit):
    found = unmix.basis_pursuit(A * matrix_unit, B * b_unit)
    np.testing.assert_allclose(found.x, PLANTED * b_unit / matrix_unit, rtol=1e-12)
    assert found.l1_norm == pytest.approx(9 * b_unit / matrix_unit, rel=1e-12, abs=0)
    assert found.gap <= 1e-11 * found.l1_norm
    assert (found.status, found.notes) == ("optimal", ())


@pytest.mark.parametrize("seed", range(10))
def test_columns_that_only_hold_the_dual_leave_no_dust(seed):
    rng = np.random.default_rng(seed)
    matrix, x = rng.standard_normal((60, 200)), np.r_[rng.standard_normal(12), np.zeros(188)]
    np.testing.assert_allclose(unmix.basis_pursuit(matrix, matrix @ x).x, x, rtol=1e-9)


def test_uneven_columns_warn_and_can_be_normalised():
    units = 10 ** np.random.default_rng(1).uniform(-4, 4, 128)
    with pytest.warns(unmix.FitWarning, match="normalize=True"):
        plain = unmix.basis_pursuit(A * units, B)
    assert plain.status == "optimal"
    assert plain.l1_norm < np.abs(PLANTED / units).sum()
    found = unmix.basis_pursuit(A * units, B, normalize=True)
    np.testing.assert_allclose(found.x, PLANTED / units, rtol=1e-12)
    assert found.notes == ()


def test_noise_scales_with_the_data():
    noise = 0.01 * np.random.default_rng(1).standard_normal(50)
    radius = np.linalg.norm(noise)
    whole = unmix.basis_pursuit(A, B + noise, radius)
    small = unmix.basis_pursuit(A, (B + noise) * 1e-3, radius * 1e-3)
    assert np.linalg.norm(A @ small.x - (B + noise) * 1e-3) <= radius * 1e-3
    np.testing.assert_allclose(small.x, whole.x * 1e-3, rtol=1e-9)
    assert np.linalg.norm(whole.x - PLANTED) < 0.025 * np.linalg.norm(PLANTED)


@pytest.mark.parametrize("share", [0, 0.5, 0.999999])
def test_an_unreachable_radius_is_refused_with_the_least_residual(share):
    rng = np.random.default_rng(2)
    matrix, b = rng.standard_normal((60, 20)), rng.standard_normal(60)
    x, (square,), *_ = np.linalg.lstsq(matrix, b)
    with pytest.raises(unmix.InputError, match="least reachable residual") as refusal:
        unmix.basis_pursuit(matrix, b, share * np.sqrt(square))
    quoted = float(str(refusal.value).split("residual is ")[1].split(". ")[0])
    assert quoted == pytest.approx(np.sqrt(square), rel=1e-10)
    np.testing.assert_allclose(unmix.basis_pursuit(matrix, b, quoted).x, x, atol=1e-5)


def test_a_blur_is_not_mistaken_for_an_unreachable_system():
    blur = np.exp(-((np.linspace(0, 1, 40)[:, None] - np.linspace(0, 1, 90)) ** 2) / 0.01)
    x = np.zeros(90)
    x[[20, 45, 70]] = 1, -2, 3
    found = unmix.basis_pursuit(blur, blur @ x)
    assert found.l1_norm == pytest.approx(6)
    assert found.residual_norm < 1e-10


@pytest.mark.parametrize(("b", "radius"), [(B, 2 * np.linalg.norm(B)), (0 * B, 0)])
def test_a_wide_radius_gives_zero_and_a_note(b, radius):
    found = unmix.basis_pursuit(A, b, radius)
    assert not found.x.any()
    assert "zero is the solution" in found.summary()


@pytest.mark.parametrize("convert", [sparse.csr_matrix, np.asfortranarray, np.ndarray.tolist])
@pytest.mark.parametrize("normalize", [False, True])
def test_other_forms_of_matrix(convert, normalize):
    found = unmix.basis_pursuit(convert(A), B[:, None], normalize=normalize)
    np.testing.assert_allclose(found.x, PLANTED, rtol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((A, B, -1), "radius must be"),
        ((A, np.r_[B[:3], np.nan, B[4:]]), r"b\[3\] is nan"),
        (([[1, 2], [3, np.inf]], [1, 2]), r"A\[1, 1\] is inf"),
        (([[1, np.nan], [3, 4]], [0, 0]), r"A\[0, 1\] is nan"),
        ((A, B[:-1]), "each of the 50 rows"),
        ((B, B), "must be a matrix"),
        ((np.empty((0, 3)), []), "must be a matrix"),
        ((A * 1j, B), "complex"),
        ((0 * A, B), "least reachable residual"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(unmix.InputError, match=message):
        unmix.basis_pursuit(*arguments)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(
    st.sampled_from(list(MATRICES)),
    st.integers(0, 10**6),
    st.sampled_from([0, 1e-4, 0.1, 1]),
    st.sampled_from([np.asarray, aslinearoperator]),
    st.booleans(),
)
def test_the_dual_proves_weighted_and_nonnegative_solutions(kind, seed, noise, form, nonnegative):
    matrix, rng = random_problem(kind, seed, 0)[0], np.random.default_rng(seed)
    m, n = matrix.shape
    weights = rng.uniform(0.2, 3, n) * (nonnegative or rng.random(n) > 0.03)
    error = noise * rng.standard_normal(m)
    b = matrix @ (rng.integers(1, 4, n) * (rng.random(n) < 0.1)) + error
    radius = np.linalg.norm(error)
    found = unmix.basis_pursuit(form(matrix), b, radius, weights=weights, nonnegative=nonnegative)
    assert np.linalg.norm(matrix @ found.x - b) <= radius + 1e-10 * np.linalg.norm(b)
    assert found.x.min() >= 0 or not nonnegative
    pulls = matrix.T @ found.dual
    assert ((pulls if nonnegative else np.abs(pulls)) <= weights + 1e-8).all()
    lower_bound = b @ found.dual - radius * np.linalg.norm(found.dual)
    assert weights @ np.abs(found.x) == pytest.approx(lower_bound, rel=1e-7, abs=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_a_nonnegative_problem_out_of_reach_quotes_the_least_residual(seed):
    rng = np.random.default_rng(seed)
    matrix, b = rng.random((20, 60)), rng.standard_normal(20) - 10 * (seed == 0)
    with pytest.raises(unmix.InputError, match="least reachable") as refusal:
        unmix.basis_pursuit(matrix, b, nonnegative=True)
    quoted = float(str(refusal.value).split("residual is ")[1].split(". ")[0])
    assert quoted == pytest.approx(nnls(matrix, b)[1])


def test_an_operator_that_is_never_a_matrix():
    rng, n = np.random.default_rng(0), 8192
    rows, x = rng.choice(n, 400, replace=False), np.zeros(n)
    x[rng.choice(n, 15, replace=False)] = rng.normal(size=15)
    operator = LinearOperator(
        (400, n),
        matvec=lambda v: fft.dct(v.ravel(), norm="ortho")[rows],
        rmatvec=lambda y: fft.idct(np.bincount(rows, y.ravel(), n), norm="ortho"),
    )
    assert unmix.basis_pursuit(operator, operator @ x).x == pytest.approx(x, abs=1e-10)


def test_columns_that_are_never_read_again_still_obey_the_dual():
    rng = np.random.default_rng(0)
    matrix = rng.standard_normal((203, 6000))
    b = matrix[:, :12].sum(axis=1) + 0.1 * rng.standard_normal(203)
    found = unmix.basis_pursuit(matrix, b, 0.1 * np.sqrt(203))
    assert np.abs(matrix.T @ found.dual).max() <= 1 + 1e-9
    assert found.gap < 1e-9 * found.l1_norm
