import numpy as np
import pytest
from scipy import integrate, stats

from fusion_core.models import Categorical, Gaussian, Poisson, Scores

SCALAR = Gaussian((0.0, 1.0, -2.0), (1.0, 2.0, 0.5))
VECTOR = Gaussian(((0.0, 5.0), (1.0, 3.0), (1.0, 5.0)), ((1.0, 2.0), 1.5, (1.0, 3.0)))
CATEGORICAL = Categorical(((0.7, 0.2, 0.1), (0.3, 0.3, 0.4), (0.1, 0.1, 0.8)))
POISSON = Poisson((2.0, 5.0, 9.0))
NAN = np.nan


def relative(log_likelihood):
    return log_likelihood - np.max(log_likelihood, axis=-1, keepdims=True)


def test_evidence_is_the_log_density():
    expected = stats.norm.logpdf(0.3, [0, 1, -2], [1, 2, 0.5])
    np.testing.assert_allclose(SCALAR.evidence(np.array([[0.3]]))[0], relative(expected))
    expected = stats.poisson.logpmf(4, [2, 5, 9])
    np.testing.assert_allclose(POISSON.evidence(np.array([[4.0]]))[0], relative(expected))
    np.testing.assert_allclose(CATEGORICAL.evidence(np.array([[2.0]]))[0], np.log([1 / 8, 0.5, 1]))


def test_an_empty_cell_leaves_the_other_components_to_speak():
    expected = stats.norm.logpdf(4.0, [5, 3, 5], [2, 1.5, 3])
    np.testing.assert_allclose(VECTOR.evidence(np.array([[NAN, 4.0]]))[0], relative(expected))


@pytest.mark.parametrize("model", [SCALAR, VECTOR, CATEGORICAL, POISSON, Scores()])
def test_an_empty_row_is_no_evidence(model):
    assert model.evidence(np.full((1, model.columns(3)), NAN)).tolist() == [[0, 0, 0]]


def test_divergences_match_integration_and_summation():
    def integrated(p, q):
        return integrate.quad(lambda x: p.pdf(x) * (p.logpdf(x) - q.logpdf(x)), -30, 30)[0]

    normals = [stats.norm(0, 1), stats.norm(1, 2), stats.norm(-2, 0.5)]
    expected = [integrated(normals[1], q) for q in normals]
    np.testing.assert_allclose(SCALAR.divergence(1), expected, atol=1e-8)
    counts = [stats.poisson.pmf(np.arange(80), rate) for rate in (2, 5, 9)]
    expected = [stats.entropy(counts[2], q) for q in counts]
    np.testing.assert_allclose(POISSON.divergence(2), expected, atol=1e-12)
    rows = CATEGORICAL.probabilities
    expected = [stats.entropy(rows[0], q) for q in rows]
    np.testing.assert_allclose(CATEGORICAL.divergence(0), expected, atol=1e-12)


@pytest.mark.parametrize("model", [SCALAR, VECTOR, CATEGORICAL, POISSON])
@pytest.mark.parametrize("state", range(3))
def test_samples_have_the_stated_divergence_and_variance(model, state):
    draws = 100_000
    evidence = model.evidence(model.sample(np.random.default_rng(0), state, draws))
    ratios = evidence[:, [state]] - evidence
    error = np.abs(ratios.mean(axis=0) - model.divergence(state))
    assert (error <= 4.5 * ratios.std(axis=0) / np.sqrt(draws)).all()
    np.testing.assert_allclose(ratios.var(axis=0), model.variance(state), rtol=0.06)


def test_scores_are_divided_by_the_training_prior():
    scores = np.array([[0.8, 0.1, 0.1]])
    expected = np.log([[0.5, 1 / 3, 1]])
    np.testing.assert_allclose(Scores(prior=(0.8, 0.15, 0.05)).evidence(scores), expected)
    logits = Scores(input="logits", prior=(0.8, 0.15, 0.05))
    np.testing.assert_allclose(logits.evidence(np.log(scores) + 7), expected, atol=1e-12)


def test_a_probability_of_zero_is_no_veto():
    evidence = Scores().evidence(np.array([[1.0, 0.0, 0.0], [0, 0, 0], [0.5, NAN, 0.1]]))
    assert evidence.tolist() == [[0, -30, -30], [0, 0, 0], [0, 0, 0]]


def test_a_cap_clips_and_extremes_stay_finite():
    assert Gaussian((0.0, 100.0), cap=30.0).evidence(np.array([[0.0]])).tolist() == [[0, -30]]
    assert np.isfinite(SCALAR.evidence(np.array([[1e300], [-1e150]]))).all()


def test_no_divergence_is_above_the_bound():
    random = np.random.default_rng(0)
    for _ in range(50):
        means, stds = np.exp(random.normal(0, random.choice([0.1, 3], (2, 1, 1)), (2, 4, 2)))
        for model in (
            Gaussian(tuple(map(tuple, means)), tuple(map(tuple, stds))),
            Poisson(tuple(means[:, 0])),
            Categorical(tuple((*row / row.sum(), 0.0) for row in means)),
        ):
            assert max(model.divergence(n).max() for n in range(4)) <= model.divergence_bound()
