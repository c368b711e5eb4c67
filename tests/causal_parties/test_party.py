"""Party files and their data, as people write and save them."""

import numpy as np
import pytest

import fleetfuse
from fleetfuse import InputError
from tests.support.causal import estimate, numbers, party

PLAIN = 'name = "a"\ndata = "a.csv"\ndiagram = "dag { X -> Y }"\n'
ROWS = "X,Y\n0,0\n1,0\n1,1\n1,1\n1,1\n"


def answer(folder, rows=ROWS, keys="", x=1, toml=PLAIN):
    (folder / "a.csv").write_bytes(rows.encode())
    (folder / "a.toml").write_text(toml + keys, encoding="utf-8")
    return estimate(folder / "a.toml", outcome="Y", do={"X": x})


@pytest.mark.parametrize(
    ("rows", "keys", "x"),
    [
        (ROWS, "", 1.0),
        ("Trips\r\n" + ROWS.replace("\n", "\r\n"), "", 1),
        ("Trips\r" + ROWS, "", 1),
        (ROWS.strip(), "", 1),
        (ROWS.replace("\n1,", "\na,"), "", "A"),
        ("\ufeffTrips\r\n\r\ny;id;x\r\n0;1;0\r\n0;2;1\r\n1;3;1\r\n\r\n1;4;1\r\n1;5;1\r\n", "", "1"),
        ("X,Y\n0.0,0\n1.0,0.0\n1E+00,1\n01,1.00\n+1,1\n", "", 1),
        ("X,Y\n00,0\n01,0\n01,1\n01,1\n01,1\n", "", "01"),
        ('"X","Y"\n"1","off",0\n"2","On",0\n"3","on ",1\n"4","ON",1\n"5","on",1\n', "", "oN"),
        ("X,Y\nFALSE,0\nTRUE,0\nTRUE,1\nTRUE,1\nTRUE,1\n", "", True),
        ("X;Y\n0,25;0\n0,50;0\n0,50;1\n0,50;1\n0,50;1\n", "", 0.5),
        ("X,Y,n\n0,0,7\n1,0,0.5\n1,1,1.5\n", 'weight = "n"', 1),
        ("X,Y,n\n0,0,7\n1,0,2\n1,1,6\n", 'weight = "N"', 1),
        ("X;Y\n29,9;0\n30;0\n31,5;1\n49,9;1\n40;1\n50;0\n", "bins.X = [30, 50]", "30..50"),
        ("X,Y\n3,0\n7,0\n8,1\n9,1\n7,1\n", 'bins.x = {edges = [5], labels = ["lo", "hi"]}', "hi"),
        (ROWS + "1,\nNA,1\n", 'missing = "drop"', 1),
        (ROWS.replace("\n1,", "\nNA,"), 'values.X = [0, "NA"]', "NA"),
    ],
)  # fmt: skip
def test_a_table_gives_the_same_answer_however_it_is_saved(tmp_path, rows, keys, x):
    found = answer(tmp_path, rows, keys, x)
    assert [(cell.values, cell.p) for cell in found.distribution] == [
        ({"Y": "0"}, 0.25),
        ({"Y": "1"}, 0.75),
    ]


@pytest.mark.parametrize(
    ("weights", "told"),
    [
        ((0.33, 0.33, 0.33), True),
        ((12.5, 37.5, 50), True),
        ((20, 30, 50), False),
        ((1, 2, 4.5), False),
    ],
)
def test_weights_that_look_like_shares_get_a_notice(tmp_path, caplog, weights, told):
    answer(tmp_path, "X,Y,n\n0,0,{}\n1,0,{}\n1,1,{}\n".format(*weights), 'weight = "n"')
    assert ("if they are shares" in caplog.text) == told


@pytest.mark.parametrize(
    ("rows", "keys", "message"),
    [
        ("X,Z\n0,1\n", "", 'a.csv: there is no column "Y"'),
        ("X,Y\n", "", "no rows below the header"),
        (ROWS + "1,\n", "", 'line 7, column "Y": the value is missing'),
        ("X,Y\n1,\n1,\n", "", 'line 2, column "Y": the value is missing'),
        (ROWS + "1,\x1b[32m1\n", "", 'line 7, column "Y": .* holds a control character'),
        (ROWS + "1,1,1\n", "", "line 7 has 3 fields"),
        (ROWS + "\n\n1,2\n", "values.Y = [0, 1]", 'line 9, column "Y": "2" is not one of'),
        ("X,Y\n" + "".join(f"1,{n}.5\n" for n in range(101)), "", r"101 different.*\[bins\]"),
        (ROWS + "fast,1\n", "bins.X = [1]", 'line 7, column "X": "fast" is not a finite number'),
        ("X,Y,n\n1,1,-1\n", 'weight = "n"', 'line 2, column "n": a weight is a count'),
        ("X,Y,n\n1,1,0\n", 'weight = "n"', "has a weight above 0"),
        (ROWS + "1,1\n" * 20 + "#DIV/0!,1\n", "", 'line 27, column "X": "#DIV/0!" stands among'),
        ("X,Y\n1,1.1\n1,1.10\n", "", '"1.1" and "1.10", which may be one value or two'),
        ('X,Y\n1,1\n1,"1,000"\n', "", "may be one value or two"),
        (ROWS, 'weight = "Y"', "a variable of the diagram"),
        (ROWS, "bins.X = [2, 1]", "rising order"),
        (ROWS, 'bins.X = {edges = [1], labels = ["a"]}', "make 2 bins"),
        (ROWS, "values.X = [1, 1.0]", "two values are called"),
        (ROWS, "values.W = [1]", '"W" is not one of the diagram'),
        (ROWS, 'querable = ["X"]', 'did you mean "queryable"'),
        (ROWS, '[shares]\nqueryable = ["X"]', "above \\[shares\\]"),
        (ROWS, '[shares]\n"b/#" = ["X"]', "cannot hold /"),
        (ROWS, '[shares]\na = ["X"]', "own name"),
        (ROWS, '[shares]\nb = {X = 1}', "a list of variables"),
        (ROWS, '[shares]\nb = ["X"]', '"b", which is missing'),
        (ROWS, 'record = "a.csv"', "ends in .jsonl"),
        (ROWS, 'queryable = ["Y"]', 'does not list "X" as queryable'),
        ("X,Y\noff,1\non,1\n", "", '"1" is not one of the values of "X"; choose from "off", "on"'),
    ],
    ids=lambda value: value[:25],
)  # fmt: skip
def test_a_fault_is_named_with_its_place(tmp_path, rows, keys, message):
    with pytest.raises(InputError, match=message):
        answer(tmp_path, rows, keys)


def test_a_listed_value_without_rows_gives_no_number(tmp_path):
    assert answer(tmp_path, keys="values.X = [0, 1, 2]", x=2).status == "insufficient-data"


def test_dropped_rows_are_counted_aloud(tmp_path, caplog):
    answer(tmp_path, ROWS + "1,\n", 'missing = "drop"')
    assert "dropped 1 of 6 rows" in caplog.text


@pytest.mark.parametrize(
    "column", [[0, 1, 1, 1, 1], [0.0, 1, 1, 1, 1], np.array([0, 1, "1", 1.0, 1], object)]
)
def test_columns_may_be_in_memory(column):
    table = {"name": "a", "diagram": "X -> Y", "data": {"X": column, "Y": list("nnyyy")}}
    assert numbers(estimate(table, outcome="y", do={"x": 1})) == [0.25, 0.75]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"outcome": []}, "needs an outcome"),
        ({"outcome": "Y", "do": {"y": 1}}, "one role"),
        ({"outcome": "Yy", "do": {"X": 1}}, 'no party lets a query name "Yy"'),
        ({"outcome": "Y", "do": {"X": None}}, '"X" needs a value'),
        ({"outcome": "Y", "do": "X=1"}, "values by variable"),
        ({"outcome": "Y", "versus": {"X": 1}}, "needs --do"),
        ({"outcome": "Y", "do": {"X": 1}, "versus": {"X": 1.0}}, "same treatment"),
        ({"outcome": "Y", "do": {"X": 1}, "versus": {"Y": 1}}, "not one of the treated"),
        ({"outcome": "Y", "replicates": 5}, "--replicates cannot be 5"),
    ],
)
def test_a_faulty_query_is_refused(query, message):
    with pytest.raises(InputError, match=message):
        fleetfuse.identify(party("a", "X -> Y"), **query)


def test_diagrams_can_be_checked_before_there_is_data(tmp_path):
    (tmp_path / "a.toml").write_text(PLAIN, encoding="utf-8")
    checked = fleetfuse.identify(tmp_path / "a.toml", outcome="Y", do={"X": None}, check=True)
    assert (checked.status, checked.formula, checked.distribution) == ("identified", "P(Y | X)", [])

    one = party("a", "X -> S", shares={"b": ["S"]}, queryable=["X"])
    two = {"name": "b", "diagram": "S -> Y", "shares": {"a": ["S"]}, "queryable": "Y"}
    partial = fleetfuse.identify([one, two], outcome="Y", do={"X": 1})
    assert (partial.status, partial.distribution) == ("identified", [])
    assert partial.notes == ['Only the diagrams were checked, since there is no data at "b".']
