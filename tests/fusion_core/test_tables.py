import csv
import io
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fusion_core import tables
from fusion_core.errors import InputError
from fusion_core.models import Categorical
from fusion_core.spans import Span

CLEAN = "speed,load,state\n1.5,1200.25,a\n-2.5,,b\n0.125,3,a\n"
EXPECTED = [[1.5, 1200.25], [-2.5, np.nan], [0.125, 3]]


def read(folder, content, rows=None):
    path = folder / "data.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with tables.open_table(path, ["state", "speed", "load"]) as table:
        columns = tables.read_columns(
            table, Span.parse("rows", rows), numbers=["speed", "load"], texts=["state"]
        )
        states = tables.labels(columns, "state", ["a", "b"])
    return np.column_stack(list(columns.numbers.values())), states.tolist()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        'speed,load,state\n"1,5","1200,25",a\n"-2,5",,b\n"0,125",3,a\n',
        CLEAN.replace(",", " , ").upper(),
        "Drive of 2 May, morning\n\n" + CLEAN,
        "Drive,,\nunit,km/h,kg\n" + CLEAN,
        "# columns, speed, load, state, logged hourly\n" + CLEAN,
        '"speed" "load" "state"\n"1" 1.5 1200.25 "a"\n"2" -2.5 NA "b"\n"3" 0.125 3 "a"\n',
        CLEAN.replace("-", "−"),
        CLEAN.replace(",,", ",null,"),
        CLEAN.replace(",,", ",NULL,"),
        CLEAN.replace(",,", ",#N/A,"),
        CLEAN + "Total,1203.25,\n\n",
        CLEAN + '"Grand total:",1203.25\n',
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", "\n\n") + ",,\n  \n",
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("a\n", "a,\n").replace("b\n", "b,\n"),
        '"speed","load","state"\n"1",1.5,1200.25,"a"\n"2",-2.5,NA,"b"\n"3",0.125,3,"a"\n',
        ",speed,load,state\n0,1.5,1200.25,a\n1,-2.5,nan,b\n2,0.125,3,A.\n",
        'state,note,load,speed\na,"x, ""y""\nz",1200.25,1.5\nb,,,-2.5\na,;,3,1.25e-1',
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, content):
    numbers, states = read(tmp_path, content)
    np.testing.assert_array_equal(numbers, EXPECTED)
    assert states == [0, 1, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("-2.5", "fast"), 'line 3, column "speed": "fast" is not a finite number'),
        (CLEAN.replace("-2.5", "45%"), '"45%" is not a finite number'),
        (CLEAN.replace("-2.5", '"1,5,2"'), '"1,5,2" is not a finite number'),
        (CLEAN.replace("-2.5", "1e999"), '"1e999" is not a finite number'),
        (CLEAN.replace("-2.5", "inf"), '"inf" is not a finite number'),
        (CLEAN.replace("1200.25", '"1,200.25"'), "save without thousands separators"),
        (CLEAN.replace("1200.25", '"1,200"'), "use one decimal mark"),
        ('speed,load,state\n1,"1,200",a\n2,900,b\n', "may hold decimals or thousands"),
        ("speed;load;state\n1;1.180;a\n2;987;b\n", "may hold decimals or thousands"),
        ("speed;load;state\n1;1,180;a\n2;987;b\n", "may hold decimals or thousands"),
        (
            'speed,load,state,note\n1,2,a,"5 inch\n3,4,b,\n5,6,a,\n',
            "line 2: one cell runs on to line 4",
        ),
        (CLEAN.replace("load", "lod"), 'there is no column "load"; did you mean "lod"?'),
        ("speed,load,Load,state\n1,2,3,a\n", 'two columns are called "load"'),
        (CLEAN + "4,5\n", "line 5 has 2 fields, but the header has 3"),
        (CLEAN + "4,5,6,a\n", "line 5 has 4 fields, but the header has 3"),
        (CLEAN.replace("b", "c"), 'line 3, column "state": "c" is not one of the hypotheses'),
        ("speed,load,state\n", "no rows below the header"),
        ("", "the file is empty"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_file_in_doubt_is_refused_with_the_cause(tmp_path, content, message):
    with pytest.raises(InputError) as caught:
        read(tmp_path, content)
    assert str(caught.value).startswith(str(tmp_path / "data.csv"))
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("rows", "speeds"), [("2:", [-2.5, 0.125]), (":2", [1.5, -2.5]), ("2-2", [-2.5])]
)
def test_a_row_range_counts_from_one_and_includes_both_ends(tmp_path, rows, speeds):
    assert read(tmp_path, CLEAN, rows)[0][:, 0].tolist() == speeds


@pytest.mark.parametrize(
    ("rows", "message"),
    [("0:2", "counting from 1"), ("3:2", "FIRST:LAST"), ("2:9", "no row 9"), ("4:", "no row 4")],
)
def test_a_row_range_outside_the_data_is_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, CLEAN, rows)


def test_patterns_match_in_any_case_and_an_exact_name_wins(tmp_path):
    (tmp_path / "t.csv").write_text("S1_b,s1_A,S10_a,v [m/s]\n1,2,3,4\n")
    with tables.open_table(tmp_path / "t.csv", ["S1_*"]) as table:
        assert table.match("S1_*") == ["s1_A", "S1_b"]
        assert table.match("V [m/s]") == ["v [m/s]"]


@given(
    st.lists(st.tuples(st.floats(-1e9, 1e9), st.floats(-1, 1)), min_size=3, max_size=30),
    st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", "."), ("|", ".")]),
)
def test_numbers_survive_any_dialect_exactly(tmp_path_factory, rows, dialect):
    separator, mark = dialect
    lines = [["speed", "load", "state"], *([*map(repr, row), "a"] for row in rows)]
    content = "\n".join(separator.join(line).replace(".", mark) for line in lines)
    np.testing.assert_array_equal(read(tmp_path_factory.mktemp("csv"), content)[0], rows)


def read_texts(path, names, **options):
    with tables.open_table(path, names) as table:
        columns = tables.read_columns(table, Span(), numbers=[], texts=names, **options)
    return columns.lines.tolist(), {name: columns.texts[name] for name in names}


# Words that differ only past 8 bytes, and past the longest that is looked up in bulk.
WORDS = ["on", "off", "", " on", '"on"', '""', "é", "12345678", "123456789", "x" * 60, "x" * 61]
ODD = ['"a,b"', '"a""b"', '" on"', ' "on"', '5"', '"two\nlines"', "\xa0"]


@pytest.mark.parametrize("seed", range(4))
def test_many_chunks_of_words_read_as_the_csv_module_reads_them(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(tables.columns, "_CHUNK_ROWS", 40)
    monkeypatch.setattr(tables.columns, "_CHUNK_CELLS", 1)
    monkeypatch.setattr(tables.spellings, "_SLOT_BITS", 1)  # so that spellings collide
    random = Random(seed)
    lines = ["a,b,c,id", *(f"on,off,on,{n}" for n in range(100))]
    for n in range(100, 3000):
        cells = random.choices(WORDS + ODD if n % 50 == 0 else WORDS, k=3)
        lines.append(",".join([*cells, str(n)]) if n % 333 else random.choice(["", '"", ,,']))
    (tmp_path / "t.csv").write_text("\n".join(lines), encoding="utf-8")
    reader = csv.reader(io.StringIO("\n".join(lines)), skipinitialspace=True)
    rows = [(reader.line_num - "".join(r).count("\n"), r) for r in reader if "".join(r)][1:]

    numbers, texts = read_texts(tmp_path / "t.csv", ["id", "c", "a"])
    assert numbers == [line for line, _ in rows]
    for position, text in zip([3, 2, 0], texts.values(), strict=True):
        cells = [row[position] for _, row in rows]
        assert text.spellings == list(dict.fromkeys(cells))
        assert [text.spellings[index] for index in text.indices] == cells


def test_total_is_data_below_words_and_is_left_out_below_numbers(tmp_path, caplog):
    (tmp_path / "t.csv").write_text("loss,n\nnone,1\npartial,2\ntotal,3\n")
    assert read_texts(tmp_path / "t.csv", ["loss"])[0] == [2, 3, 4]
    (tmp_path / "t.csv").write_text("day,n\n" + ("7,1\n" * 200 + "Total,200\n") * 2)
    assert read_texts(tmp_path / "t.csv", ["n"])[1]["n"].spellings == ["1"]
    assert "left out the totals on line 403" in caplog.text


@pytest.mark.parametrize(
    ("firsts", "is_data"),
    [
        (["meter-1", "meter-2"] * 2, True),
        (["meter-1", "meter-2"] * 100, True),
        (["Jan 4 10:00", "Jan 4 10:01"] * 2, False),
        (["4 Jan", "5 Jan"] * 2, False),
        (["S001", "S002", "S003"], False),
    ],
)
def test_total_is_one_more_name_among_numbered_names_that_repeat(tmp_path, firsts, is_data):
    (tmp_path / "t.csv").write_text("".join(f"{c},n\n" for c in ["first", *firsts, "total"]))
    assert len(read_texts(tmp_path / "t.csv", ["first"])[0]) == len(firsts) + is_data


def test_a_category_that_the_model_lacks_is_empty_unless_all_are(tmp_path, caplog):
    (tmp_path / "t.csv").write_text("sky,n\nwet,1\nfog,2\nDry,3\n,4\n")
    model = Categorical((), ("dry", "wet"))
    with tables.open_table(tmp_path / "t.csv", ["sky"]) as table:
        columns = tables.read_columns(table, Span(), numbers=[], texts=["sky", "n"])
    seen = tables.observations(columns, ["sky"], model)
    np.testing.assert_array_equal(seen[:, 0], [1, np.nan, 0, np.nan])
    assert 'line 3, column "sky": the model knows no category "fog"' in caplog.text
    with pytest.raises(InputError, match='"1" is not one of the categories'):
        tables.observations(columns, ["n"], model)


@pytest.mark.parametrize(
    ("rows", "most", "lines"), [("2:", 1, [3]), ("2:", 9, [3, 4]), (":2", 9, [2, 3])]
)
def test_reading_stops_once_it_has_the_most_rows_that_are_wanted(tmp_path, rows, most, lines):
    (tmp_path / "t.csv").write_text(CLEAN)
    with tables.open_table(tmp_path / "t.csv", ["speed"]) as table:
        span = Span.parse("rows", rows)
        columns = tables.read_columns(table, span, numbers=["speed"], texts=[], most=most)
    assert columns.lines.tolist() == lines


def test_empty_rows_are_kept_across_chunks_but_not_at_the_end(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n" + ("1,2\n" * 14_990 + ",\n" * 20) * 2)
    lines, texts = read_texts(tmp_path / "t.csv", ["a"], keep_gaps=True)
    assert lines == list(range(2, 30_002))
    assert np.flatnonzero(texts["a"].indices).tolist() == list(range(14_990, 15_010))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("1,a\n1,2,3,a\n", "line 1,202 has 2 fields"),
        ("1,x,a\n", 'line 1,202, column "load"'),
        ("1,2,c\n", 'line 1,202, column "state"'),
    ],
)
def test_a_fault_after_many_plain_rows_is_named_by_its_line(tmp_path, monkeypatch, fault, message):
    monkeypatch.setattr(tables.columns, "_CHUNK_CELLS", 1)
    with pytest.raises(InputError, match=message):
        read(tmp_path, "speed,load,state\n" + "1,2,a\n" * 1200 + fault + "1,2,b\n" * 400)
