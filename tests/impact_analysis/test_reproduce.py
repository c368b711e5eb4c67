import numpy as np
import pytest
from matplotlib.image import imread

import fleetfuse
from fusion_core.errors import InputError
from tests.support.cli import read_csv


@pytest.fixture(scope="module")
def figures(tmp_path_factory):
    return fleetfuse.reproduce(tmp_path_factory.mktemp("figures"), trials=100, rounds=300)


def test_each_figure_is_an_image_with_its_numbers_for_both_idle_forms(figures):
    assert list(figures) == ["3a", "3b", "3c", "4"]
    for figure in figures.values():
        assert imread(figure.image).std() > 0.05
        forms = {(row["protocol"], row["idle"]) for row in read_csv(figure.table)}
        assert {("asymmetric", "silent"), ("asymmetric", "uniform")} < forms
    with pytest.raises(InputError, match="the file exists"):
        fleetfuse.reproduce(figures["4"].image.parent)


def test_the_numbers_are_the_papers(figures):
    time, participation, lie, shares = (figure.numbers for figure in figures.values())
    assert time["theory"][time["round"] == 300] == pytest.approx(
        [2.375, 1.60625, 1.285, 3.0836], abs=1e-4
    )
    at_ten = lie["strength"] == 10
    assert lie["simulated"][at_ten] == pytest.approx([-7.625, -8.39375, -6.715, -6.9164], abs=0.1)
    np.testing.assert_allclose(participation["simulated"], participation["theory"], atol=0.01)
    np.testing.assert_allclose(shares["share_simulated"], shares["share_theory"], atol=0.02)
