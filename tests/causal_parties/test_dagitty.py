import pytest
from hypothesis import given
from hypothesis import strategies as st

from causal_parties.dagitty import parse
from fleetfuse import InputError


def edges(text):
    diagram = parse(text)
    arrows = [f"{a}>{b}" for a, b in diagram.arrows(diagram.variables)]
    return " ".join(arrows + [f"{a}~{b}" for a, b in diagram.confounded(diagram.variables)])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dag { X -> Y -> Z }", "X>Y Y>Z"),
        ("X->Y<-Z<->X", "X>Y Z>Y X~Z"),
        ("DAG{A->B;B->C\r\nC<->A,A->C}", "A>B A>C B>C A~C"),
        ("strict digraph roads { A -> B }", "A>B"),
        ("dag { {A B} -> {C -> D} }", "A>C A>D B>C B>D C>D"),
        ('dag { "road type" -> "a \\"b\\"" -> größe.2 }', 'a "b">größe.2 road type>a "b"'),
        ("A -> B [beta = -1e-3], B -> { C, D }, E [exposure]; F, G", "A>B B>C B>D"),
        ("dag -> graph -> {x}", "dag>graph graph>x"),
        (
            'dag {\nbb="0,0,1,1"\nX [exposure,pos="-2.2,1.5"]\nY [outcome,pos="1,1"]\n'
            'X -> Y [pos="0.1,-0.3", beta=-0.5]\n}',
            "X>Y",
        ),
    ],
)
def test_dagitty_text_is_read(text, expected):
    assert edges(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("U [latent]; X <- U -> Y", "X~Y"),
        ("X -> U -> Y; U [unobserved]", "X>Y"),
        ("{U V} [latent]; A -> U -> {X V}; V -> Y", "A>X A>Y X~Y"),
        ("U [latent]; X <-> U -> Y", "X~Y"),
        ("U [latent]; X -> U <- Y", ""),
        ("U [latent]; X <-> U <-> Y", ""),
    ],
)
def test_latent_variables_are_projected_out(text, expected):
    assert edges(text) == expected
    assert "U" not in parse(text).variables


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("dag { A -- B }", '"--" is not supported'),
        ("dag { A @-> B }", '"@->" is not supported'),
        ("dag { A <-@ B }", '"<-@" is not supported'),
        ("dag { A --> B }", '"-->" is not supported'),
        ("dag { A → B }", '"→" is not supported'),
        ("dag {\nA -> B # cause\n}", 'line 2: "#" is not supported'),
        ("dag { road-type -> B }", "needs quotes"),
        ("dag { lane-2 -> B }", "needs quotes"),
        ('dag { "A -> B }', "is not supported"),
        ("dag { A, B -> C }", "a comma stands between"),
        ("dag { A -> B, C }", "a comma stands between"),
        ("pdag { A -> B }", "a pdag is not supported"),
        ("dga { A -> B }", "not a kind of graph"),
        ("dag { A [selected] }", '"selected" is not supported'),
        ("dag { A -> B [latent] }", '"latent" is not supported here'),
        ("dag { A -> B [dir=both] }", '"dir" is not supported'),
        ("dag { A [latent=false] }", "takes no value"),
        ("dag { A -> }", 'found "}"'),
        ("dag { A -> B", "found the end"),
        ("dag { A -> B } C -> D", "expected the end"),
        ("dag { A -> {} }", "empty group"),
        ("dag { A <-> A }", "an edge to itself"),
        ("dag { A -> B -> C -> A }", "form a cycle"),
        ("dag { speed -> A; Speed -> B }", "two variables are called"),
        ("dag { }", "no observed variable"),
        ("{" * 500, "nested"),
        (" ".join(f"v{n}" for n in range(5001)), "limit of 5,000 variables"),
        (" -> ".join("{" + " ".join(f"{c}{n}" for n in range(400)) + "}" for c in "ab"), "edges"),
    ],
    ids=lambda value: value[:30],
)
def test_what_is_not_supported_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse(text)


@given(st.lists(st.sampled_from([*'AB{}[]=;"', "dag", "->", "<-", "<->", "latent", "pos"])))
def test_any_text_is_read_or_refused(tokens):
    try:
        variables = parse(" ".join(tokens)).variables
    except InputError as error:
        variables = str(error)
    assert variables
