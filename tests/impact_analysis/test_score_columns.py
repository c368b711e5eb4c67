import pytest

from impact_analysis.score_columns import by_stem


@pytest.mark.parametrize(
    ("name", "stem", "hypothesis"),
    [
        ("Normal", "", "normal"),
        ("car-1.normal", "car-1", "normal"),
        ("P(normal)", "P", "normal"),
        ("probNormal", "prob", "normal"),
        ("p_not_normal", "p", "not_normal"),
        ("score['C++']", "score", "C++"),
        ("class10", "class", "10"),
        ("p_10.0", "p", "10"),
        ("p_0", "p", "0"),
        ("abnormal", None, None),
        ("p_20", None, None),
    ],
)
def test_a_column_is_for_the_hypothesis_that_its_last_words_name(name, stem, hypothesis):
    found = by_stem([name], ["0", "10", "normal", "not_normal", "C++"])
    assert found == ({} if hypothesis is None else {stem: {hypothesis: name}})
