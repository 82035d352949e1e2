"""Files as people save them give the clean file's data set, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import lzma
import re
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sample_files import npz
from sklearn.datasets import dump_svmlight_file, load_svmlight_file

import erm_dual as ed
from erm_dual.files import cells, streams
from erm_dual.files.data import Reading
from erm_dual.files.reading import read_array, read_data

X = [[1.5, 2000.25], [-3.0, 4.0], [5.0, 0.625], [7.0, 8.0]]
Y = ["oui", "trés bien", "oui", "trés bien"]
HEADER = "größe,b,kind\n"
BODY = "1.5,2000.25,oui\n-3,4,trés bien\n5,0.625,oui\n7,8,trés bien\n"
CLEAN = HEADER + BODY
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="data", **choices):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_data(str(path), Reading(**choices))

    return read


def dense(matrix):
    return matrix.toarray() if sp.issparse(matrix) else matrix


def each_line(text, form):
    return "".join(form.format(line) + "\n" for line in text.splitlines())


def from_r(separator, quote='"', names=("1", "2", "3", "4")):
    """As R's write.table writes it: the header has no cell for the rows' names."""
    text = f"{quote}{{}}{quote}".format
    rows = [[text(n), *map(str, x), text(y)] for n, x, y in zip(names, X, Y, strict=True)]
    return "".join(separator.join(row) + "\n" for row in [map(text, HEADER[:-1].split(",")), *rows])


ARFF = """% A survey, with 2 features
@RELATION 'a, b'

@Attribute "größe"\tREAL % in cm
  @attribute b numeric
@ATTRIBUTE 'kind'{oui, 'trés bien'}

@Data
% 1,2,oui
1.5,2000.25,oui
-3, 4, 'trés bien' % it's checked

5\t0.625\t'oui'
7,8,"trés bien"
%
"""
SAME_TABLE = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "unicode text": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "decomposed accents": CLEAN.replace("é", "e\u0301", 1),
    "no last line end": CLEAN.strip(),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "tabs and decimal commas": GERMAN.replace(";", "\t"),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "thousands commas": CLEAN.replace("2000.25", '"2,000.25"'),
    "thousands points": GERMAN.replace("2000", "2.000"),
    "thousands spaces": GERMAN.replace("2000", "2\u00a0000"),
    "minus sign": CLEAN.replace("-", "\u2212"),
    "exponents": CLEAN.replace("2000.25", "+2.00025E+3"),
    "all quoted": each_line(CLEAN.replace(",", '","'), '"{}"'),
    "spaces": each_line(CLEAN.replace(",", " , "), " {}  "),
    "spaces before quotes": each_line(CLEAN.replace(",", '", "'), '"{}" '),
    "aligned": CLEAN.replace("trés bien", '"trés bien"').replace(",", "   "),
    "title": "Survey 2024, part 2\n\n" + CLEAN,
    "padded title": "Survey;;\nYear;2024;\n;;\n" + GERMAN,
    "sep line": "sep=;\n" + GERMAN,
    "group names": "sizes,,\n" + CLEAN,
    "empty rows": CLEAN.replace("oui\n", "oui\n\n  \n,,\n") + ",,\n\n",
    "empty columns": each_line(CLEAN, ",{},,"),
    "some trailing separators": CLEAN.replace("oui\n", "oui,\n"),
    "comments": '# a "note, here\n' + CLEAN.replace("oui\n", "oui\n# 1,2,no\n#checked\n"),
    "commented header": "# " + CLEAN,
    "row numbers": "," + HEADER + "".join(f"{i},{r}\n" for i, r in enumerate(BODY.splitlines())),
    "numbered twice": "Unnamed: 0," + HEADER + each_line(BODY, "1,{}"),
    "write.table": from_r(" "),
    "write.table with tabs": from_r("\t"),
    "write.table with commas": from_r(","),
    "write.table with decimal commas": from_r(";").replace(".", ","),
    "write.table without quotes": from_r("\t", ""),
    "write.table of a sample": from_r(",", "", ["7", "2", "7.1", "40"]),
    "write.table with named rows": from_r(" ", names=["Fiat 128", "Valiant", "Volvo", "3"]),
    "arff": ARFF,
    "arff from windows": ARFF.replace("\n", "\r\n").encode("utf-8-sig"),
    "header of two lines": CLEAN.replace("größe", '"größe\n"'),
}


@pytest.mark.parametrize("target", [None, "kind"])
@pytest.mark.parametrize("name", SAME_TABLE)
def test_an_ordinary_table_gives_the_clean_result(read, name, target):
    data = read(SAME_TABLE[name], target=target)
    assert (data.X.tolist(), data.y.tolist()) == (X, Y)
    assert data.layout.feature_names == ["größe", "b"]


@pytest.mark.parametrize("above", ["", "A title\n", "# a comment\n\n", "\ufeff"])
@pytest.mark.parametrize("body", [BODY, GERMAN.split("\n", 1)[1], each_line(BODY, "{},")])
def test_without_a_header_the_first_row_is_data(read, above, body):
    data = read(above + body)
    assert (data.X.tolist(), data.y.tolist(), data.layout.named) == (X, Y, False)


@pytest.mark.parametrize(
    ("suffix", "library"), [(".gz", gzip), (".bz2", bz2), (".XZ", lzma)], ids=["gz", "bz2", "xz"]
)
def test_compressed_files(read, suffix, library, monkeypatch):
    packed = library.compress(CLEAN.encode())
    monkeypatch.setattr(streams, "_UNMEASURED", 16)
    assert read(packed, "data.csv" + suffix).X.tolist() == X
    with pytest.raises(ed.InputError, match="cannot be decompressed"):
        read(packed[:-9], "data.csv" + suffix)
    monkeypatch.setattr(streams, "LARGEST_FILE", 1000)
    with pytest.raises(ed.InputError, match="limit"):
        read(library.compress(CLEAN.encode() * 100), "data.csv" + suffix)


@given(
    st.integers(2, 6),
    st.integers(1, 4),
    st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", "."), ("\t", ","), (",", ",")]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC]),
    st.booleans(),
    st.booleans(),
    st.booleans(),
)
def test_what_pandas_writes_is_read_to_the_last_bit(
    tmp_path_factory, n, d, marks, quoting, header, index, words
):
    rng = np.random.default_rng([n, d])
    values = rng.normal(size=(n, d)) * 10.0 ** rng.integers(-9, 9, d)
    frame = pd.DataFrame(values, columns=[f"x, {j}" for j in range(d)])
    frame["kind"] = np.resize(['a "b"; c', "it's, d"] if words else [-1, 1], n)
    path = tmp_path_factory.getbasetemp() / "pandas.csv"
    form = {"sep": marks[0], "decimal": marks[1], "quoting": quoting}
    frame.to_csv(path, header=header, index=index and header, **form)
    data = read_data(str(path), Reading())
    assert (data.X.tolist(), data.y.tolist()) == (values.tolist(), frame["kind"].tolist())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("0.625", ""), "line 4, column 'b': the cell is empty"),
        ("\n# c\n" + CLEAN.replace("-3", "n/a"), "line 5, column 'größe': 'n/a' is a missing"),
        (CLEAN.replace("-3", "#N/A"), "line 3, column 'größe': '#N/A' is a missing"),
        (CLEAN.replace("-3", "inf"), "line 3.*infinite"),
        (CLEAN.replace("-3", "1e200"), "line 3.*beyond the limit"),
        (CLEAN.replace("-3", "about 3"), "line 3.*'about 3' is not a number"),
        (CLEAN.replace("4,trés bien", "4,"), "line 3, column 'kind': the cell is empty"),
        (",0\n0.5,1\n0.7,0\n", "line 1, column 1: the cell is empty"),
        (BODY.replace("1.5", "n/a"), "line 1, column 1: 'n/a'"),
        (BODY.replace("1.5", "x"), "line 1, column 1.*--header 1"),
        (BODY.replace("1.5,2000.25", "?,?"), "line 1, column 1"),
        (BODY.replace("1.5,", ""), "line 1.*2 cells, but the other rows have 3"),
        (CLEAN.replace("4,", "4,9,"), "line 3.*4 cells, but the header has 3"),
        (CLEAN + "Total\n", "line 6.*1 cell,"),
        (CLEAN + "10.5,2012.9,Total\n", "line 6: this row holds the sums"),
        (BODY * 10 + "105,20128.75,oui\n", "line 41: this row holds the sums"),
        ("a,b,y\n1,5,2,5,1\n3,5,4,5,0\n", "line 2.*5 cells, but the header has 3"),
        ("a y\n1 5 1\n1 6 0\n", "line 1: the header has 2 names.*not row names. Name every"),
        ("größe,b\n" + BODY.replace("-3", "-3.5"), "line 1: the header has 2 names"),
        ("a,b,\n1,5,1\n2,6,0\n", "line 2.*3 cells, but the header has 2. Name every column"),
        (from_r(" ").replace("\n", "\n\n"), "line 1 may or may not be the header"),
        (CLEAN + "#DIV/0!,,\n", "line 6, column 'größe': '#DIV/0!' is a missing"),
        (ARFF.replace("0.625", "?"), r"line 13, column 'b': '\?' is a missing"),
        (ARFF.replace("7,8,", "7,"), "line 14: there are 2 values, but 3 attributes"),
        (ARFF.replace("@Attribute", "@Atribute"), "line 10: there are 3 values, but 2 attributes"),
        (ARFF + "{0 1, 2 oui}\n", "line 16: ARFF's sparse rows"),
        (ARFF + "1,2,oui,{5}\n", "line 16: ARFF's sparse rows and row weights"),
        ("1 1:1\n1,3 2:0.5\n", "line 2: the target '1,3' lists several labels"),
        (" 1:1\ncat,dog 2:0.5\n", "line 2: the target 'cat,dog' lists several labels"),
        ('a,y\n0.5,2\n1.5,"1,3"\n', "line 3, column 'y': the target '1,3' lists several"),
        ('a,y\n0.5,[2]\n1.5,"[1, 3]"\n', "line 3, column 'y'.*lists several"),
        (npz(X=np.eye(2), y=np.eye(2)), r"shape \(2, 2\). Each row must have one target"),
        ("# Column indices are one-based\n1 0:1\n", "line 2.*index 0, but the file's comment"),
        ("0,1,2\n0.5,0.6,0.7\n", "line 1 may or may not be the header"),
        (CLEAN + CLEAN, "line 6.*'größe' is not a number"),
        (CLEAN.replace("oui", '"oui', 1), "line 2: a quote is not closed"),
        ('a,b\n1,"x\ny"\n,z\n', "line 4, column 'a'"),
        ("day,x,y\n2011-01-01,1,2\n2011-01-02,3,4\n", "line 2.*--ignore 'day'.*--one-hot 'day'"),
        (HEADER + "m,kg,name\n" + BODY, "lines 1 and 2 may or may not be the header"),
        ("0,1,2,3\n5,6,7,1\n4,4,4,0\n", "line 1 may or may not be the header"),
        ("a;y\n1.234;1\n56;2\n", "line 2, column 'a'.*--decimal"),
        ("a\ty\n56\t1\n1,234\t2\n", "line 3, column 'a'.*--decimal"),
        (GERMAN.replace("0,625", "0.625"), "line 4.*another decimal mark"),
        (CLEAN.replace("größe", "b"), "2 columns are named 'b'"),
        ("label,class,x\n1,2,3\n", "may be the target; give --target"),
        ("y\n1\n2\n", "no column of features"),
        ("", "holds no data"),
        ("\ufeff", "holds no data"),
        (HEADER, "no rows of data|nor a table with numbers"),
        ("Dear reader,\nhello.\n", "neither LIBSVM text nor a table"),
        (bytes(range(256)), "is not text"),
        ("1 1:1\n\n-1 2:abc\n", "line 3, at '2:abc': 'abc' is not a number"),
        ("1 1:1\n-1 2:nan\n", "line 2.*missing"),
        ("1 1:0,5 2:1\n-1 2:1,5\n", "line 1.*decimal mark"),
        ("1 1:1\n-1 2:1 3\n", "line 2, at '3': expected index:value"),
        ("1 1:1\n-1 -2:1\n", "line 2.*not negative"),
        ("1 1:1\n2:1\n", "line 2: there is no target"),
        ("1 1:1\n-1 2:1 1:5 2:3\n", "line 2: the feature index 2 is there twice"),
        ("1 1:1\n-1 2000000000:1\n", "line 2.*limit of 33,554,432"),
        (f"1 1:1\n-1 {10**30}:1\n", "line 2.*limit of 33,554,432"),
        (npz(X=np.eye(2)), "no array y; it has X"),
        (npz(A=np.eye(2), y=[1, 2]), "neither an array X"),
        (npz(X=np.eye(2), y=[1, 2, 3]), "2 rows, but y has shape"),
        (npz(X=np.eye(2), y=np.array([1, "a"], object)), "pickled"),
        (npz(X=np.eye(2), y=np.zeros(2, "i4,i4")), "holds records"),
        (npz(X=np.eye(2), y=[1, 2])[:-30], "damaged"),
        (npz(data=[1], indices=[5], indptr=[0, 1], shape=[1, 2], y=[1]), "damaged sparse"),
        (npz(data=[1], indices=[5], indptr=[0, 1], shape=[1, 10**8], y=[1]), "limit"),
        (npz(data=[1], indices=[5], indptr=[0, 1], shape=[1, 10**12], y=[1]), "limit"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_is_refused_with_its_name_place_and_cause(read, content, message):
    with pytest.raises(ed.InputError, match=message) as caught:
        read(content, "bad-file")
    assert "bad-file" in str(caught.value)


def test_an_array_that_claims_a_huge_shape_is_refused_unread(read):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive, archive.open("X.npy", "w") as x:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
        np.lib.format.write_array_header_1_0(x, header)
    with pytest.raises(ed.InputError, match="limit of 4 GiB"):
        read(stream.getvalue())


def test_options_settle_what_is_ambiguous(read):
    assert read("a;y\n1.234;1\n56;2\n", decimal=",").X.tolist() == [[1234], [56]]
    assert read("a;y\n1.234;1\n56;2\n", decimal=".").X.tolist() == [[1.234], [56]]
    assert read("a;y\n1,234;1\n56;2\n").X.tolist() == [[1.234], [56]]
    assert read("0,1,2,3\n5,6,7,1\n", header=0).y.tolist() == [3, 1]
    assert read("0,1,2,3\n5,6,7,1\n", header=1).y.tolist() == [1]
    assert read("1 5;2 5\n3 5;4 5\n", separator=" ", ignore=["2"]).X.tolist() == [[1], [3]]
    assert read(from_r(" ").replace("\n", "\n\n"), header=1).X.tolist() == X
    assert read("0,1,2,kind\n5,6,7,1\n").y.tolist() == [1]
    assert read("400,410,420,fat\n5,6,7,1\n", target="fat").y.tolist() == [1]
    assert read("x,y\n1,да\n2,нет\n".encode("cp1251"), encoding="cp1251").y[1] == "нет"
    assert read("a,b\nred,x\nblue,z\n", header=1, one_hot=["a"]).X.tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("name", ["\u2713", "\u03b1\u20ac", "°C Å да", "温度"])
def test_valid_utf_8_is_never_taken_for_another_encoding(read, name):
    assert read(f"{name}\tlabel\n-10.0\t0\n-8.0\t0\n1.124849497\t1\n").layout.features == [name]


def test_the_roles_of_columns(read):
    text = "id,Label,s,colour,x\n#1,1,2,red,7\n#2,0,3,blue,8\n"
    data = read(text, ignore=["id"], one_hot=["4"], weights="S")
    assert data.layout.feature_names == ["x", "colour=blue", "colour=red"]
    assert data.X.tolist() == [[7, 0, 1], [8, 1, 0]]
    assert (data.y.tolist(), data.sample_weight.tolist()) == ([1, 0], [2, 3])
    assert read(text, ignore=["id,colour", "2"], target="s").X.tolist() == [[7], [8]]
    with pytest.raises(ed.InputError, match="no column 'z'; it has 'id', 'Label'"):
        read(text, target="z")
    with pytest.raises(ed.InputError, match="line 2, column 'kind': 'oui' is not a number"):
        read(CLEAN, labels=False)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_apostrophes_and_long_quoted_lines_do_not_hide_the_separator(read, separator):
    names = [("it's {}", "mean, {} (cm)")[j % 2].format(j) for j in range(99)]
    frame = pd.DataFrame(np.arange(297).reshape(3, 99) / 4, columns=names)
    data = read(frame.to_csv(sep=separator, decimal=",", index=False, quoting=csv.QUOTE_ALL))
    assert (data.layout.columns, data.X.tolist()) == (names, frame.to_numpy()[:, :-1].tolist())


@pytest.mark.parametrize("separator", [";", "\t"])
@pytest.mark.parametrize("space", [" ", "\u00a0", "\u202f"])
def test_spaces_between_thousands_do_not_hide_the_separator(read, separator, space):
    values = np.random.default_rng(0).normal(0, [3000, 3, 2e6], (100, 3)).round(1)
    rows = [separator.join(f"{x:,}".replace(",", space) for x in row) for row in values]
    data = read("\n".join([separator.join("aby"), *rows]).replace(".", ","))
    np.testing.assert_array_equal(np.column_stack([data.X, data.y]), values)


def test_prediction_remembers_decimal_commas(read):
    like = read("a\tb\ty\n1,5\t1.200\t1\n2,5\t2.300\t2\n").layout
    assert read("a\tb\n2,125\t7\n", like=like).X.tolist() == [[2.125, 7]]
    with pytest.raises(ed.InputError, match="between thousands"):
        read("a\tb\n2\t2.300\n", like=like)


def test_truth_values_remarks_and_the_header_of_savetxt(read):
    data = read("a,b,y\nTRUE,2,1 # sure, yes\nfalse,4,0\n")
    assert (data.X.tolist(), data.y.tolist()) == ([[1, 2], [0, 4]], [1, 0])
    text = 'x,at\n1,"Elm St, 5 # 3"\n2,Oak St 7 # 4\n'
    assert read(text).y.tolist() == ["Elm St, 5 # 3", "Oak St 7 # 4"]
    assert "line 3 is left out" in read("a,y\n1,1\n# 2,0\n# note\n").notes[0]
    assert read("# a b y\n1 2 1\n3 4 0\n", target="a").y.tolist() == [1, 3]


def test_many_categories_stay_sparse(read):
    data = read("".join(f"k{i:03},{i},1\n" for i in range(300)), one_hot=["1"])
    assert data.X.nnz < 600
    assert_array_equal(data.X.toarray(), np.column_stack([np.arange(300), np.eye(300)]))


@pytest.mark.parametrize(
    ("content", "y"),
    [
        ("KIND,note,B ,größe\nx,a b,2,1\n", ["x"]),
        ("b;größe\n2;1\n", None),
        ("größe,b,kind\n1,2,\n", None),
        ("1,2,x\n", ["x"]),
        ("1,2\n", None),
    ],
)
def test_at_prediction_columns_are_matched_by_name_or_else_by_place(read, content, y):
    data = read(content, like=read(CLEAN).layout)
    assert data.X.tolist() == [[1, 2]]
    assert (data.y if y is None else data.y.tolist()) == y


def test_at_prediction_a_missing_column_is_named_and_a_new_category_noted(read):
    like = read("c,x,y\nred,1,1\nblue,2,0\n", one_hot=["c"]).layout
    data = read("x,c\n5,red\n6,green\n", like=like)
    assert data.X.tolist() == [[5, 0, 1], [6, 0, 0]]
    assert "'green'" in data.notes[0]
    with pytest.raises(ed.InputError, match=r"lacks columns.*'c'"):
        read("x,y\n5,1\n", like=like)
    with pytest.raises(ed.InputError, match="has 4 columns, but the model takes 2"):
        read("1,2,3,4\n", like=like)


@pytest.mark.parametrize("zero_based", [False, True])
def test_libsvm_text_agrees_with_scikit_learns_reader(read, zero_based, monkeypatch):
    monkeypatch.setattr(cells, "_BLOCK", 200)
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 9)) * (rng.random((200, 9)) < 0.2)
    values[[0, -1]] = 0
    options = {"zero_based": zero_based, "comment": "note", "query_id": np.arange(200)}
    dump_svmlight_file(values, rng.normal(size=200), stream := io.BytesIO(), **options)
    expected = load_svmlight_file(io.BytesIO(stream.getvalue()))
    data = read(stream.getvalue())
    assert_array_equal(data.X.toarray(), expected[0].toarray())
    assert_array_equal(data.y, expected[1])
    assert data.layout.index_base == (not zero_based)


@pytest.mark.parametrize(
    "content",
    [
        "+1 1:0.5 3:2\n-1\n1.0 2:-1e0\n",
        "\ufeff+1\t1:.5\t3:2 \r\n\r\n-1 \r\n  +1   2:-1",
        "# made: today\n1 3:2 1:0.5 # first: one\n-1 # none\n1 2:-1\n\n",
        "1 1: 0.5 +3:  2\n-1\n1 2: -1\n",
        "1 1:0.5 3:2\n-1\n1 2:-1\n".encode("utf-16"),
    ],
)
def test_ordinary_libsvm_text_gives_the_clean_result(read, content):
    data = read(content, "data.csv")
    assert data.X.toarray().tolist() == [[0.5, 0, 2], [0, 0, 0], [0, -1, 0]]
    assert data.y.tolist() == [1, -1, 1]


def test_the_index_base_is_that_of_training(read):
    zero, one = read("spam 0:1 1:2\n").layout, read("spam 1:1 2:2\n").layout
    assert read("ham 1:5\n", like=zero).X.toarray().tolist() == [[0, 5]]
    assert read("1:5\n", like=one).X.toarray().tolist() == [[5]]
    with pytest.raises(ed.InputError, match="line 2: there is a feature index 0"):
        read("ham 1:5\nham 0:5\n", like=one)


@pytest.mark.parametrize("zero_based", [False, True])
def test_a_file_that_states_its_index_base_is_not_shifted(read, zero_based):
    values = [[0, 1, 2], [0, 0, 3]]
    options = {"zero_based": zero_based, "comment": "note"}
    dump_svmlight_file(values, [1, 0], stream := io.BytesIO(), **options)
    trained_on = [npz(X=values, y=[1, 0]), "1 0:1 2:1\n", "1 1:1 3:1\n"]
    for like in [None, *(read(content).layout for content in trained_on)]:
        data = read(stream.getvalue(), like=like)
        assert (data.X.toarray().tolist(), data.notes) == (values, [])


def test_a_stated_base_that_may_have_been_the_training_files_too_is_not_guessed(read):
    like, test = read("1 1:1 2:1\n").layout, "# Column indices are zero-based\n1 1:5 2:6\n"
    with pytest.raises(ed.InputError, match="Give --index-base 1 if both files"):
        read(test, like=like)
    assert read(test, like=like, index_base=1).X.toarray().tolist() == [[5, 6]]
    assert "taken to start at 1" in read("1 1:5\n", like=read(CLEAN).layout).notes[0]


def test_the_nominal_attributes_of_arff_are_one_hot(read):
    header = "@relation r\n@attribute class {0,1}\n@attribute 'it\\'s 5%' real\n"
    header += "@attribute doors {2,4}\n@attribute at date 'yyyy-MM-dd'\n@data\n"
    data = read(header + "1,0.5,4,2020-01-01\n0,7,2,'2020-01-02'\n", ignore=["at"])
    assert data.layout.feature_names == ["it's 5%", "doors=2", "doors=4"]
    assert (data.X.tolist(), data.y.tolist()) == ([[0.5, 0, 1], [7, 1, 0]], [1, 0])
    assert read(header + "?,3,4,?\n", like=data.layout).X.tolist() == [[3, 0, 1]]


def test_rows_from_r_are_matched_at_prediction(read):
    like = read(CLEAN).layout
    assert read('"b" "größe"\n"9" 2 1\n', like=like).X.tolist() == [[1, 2]]
    assert read(from_r(" "), like=read(BODY).layout).X.tolist() == X


@pytest.mark.parametrize("form", ["{} 1:1\n", "0.5,{}\n"])
def test_long_whole_labels_keep_their_digits(read, form):
    labels = [9, 2**53, 2**53 + 1, -(2**63)]
    assert read("".join(map(form.format, labels))).y.tolist() == labels
    labels = [str(10**30), str(10**30 + 1)]
    assert read("".join(map(form.format, labels))).y.tolist() == labels


def test_a_stream_is_read_only_up_to_the_limit(monkeypatch):
    monkeypatch.setattr(streams, "_PART", 100)
    monkeypatch.setattr(streams, "LARGEST_FILE", 1000)
    for size in (999, 1000):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"1" * size)))
        assert streams.read_bytes("-") == b"1" * size
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(stream := io.BytesIO(b"1" * 10_000)))
    with pytest.raises(ed.InputError, match="limit"):
        streams.read_bytes("-")
    assert stream.tell() == 1100


@pytest.mark.skipif(sys.platform == "win32", reason="it reads /dev/zero")
def test_an_endless_device_is_refused(monkeypatch):
    monkeypatch.setattr(streams, "LARGEST_FILE", 1000)
    with pytest.raises(ed.InputError, match="limit"):
        read_array("/dev/zero")


def test_times_of_day_do_not_make_a_table_libsvm_text(read):
    text = "at,x,y\n2011-01-01 12:30,1,2\n2011-01-01 13:30,3,4\n"
    for separator in ",\t":
        assert read(text.replace(",", separator), ignore=["at"]).X.tolist() == [[1], [3]]


def test_archives_dense_and_sparse(read):
    assert read(npz(X=X, y=Y)).y.tolist() == Y
    assert read(npz(X=np.eye(2), y=[b"\xfe", b"\xff"])).y.tolist() == ["\\xfe", "\\xff"]
    for matrix in (sp.csr_array(X), sp.csc_array(X)):
        sp.save_npz(stream := io.BytesIO(), matrix)
        data = read(npz(**np.load(io.BytesIO(stream.getvalue())), t=[1, 2, 3, 4]), target="t")
        assert (dense(data.X).tolist(), data.y.tolist()) == (X, [1, 2, 3, 4])


def test_vectors_and_matrices(tmp_path):
    np.savetxt(tmp_path / "matrix", X)
    np.save(tmp_path / "matrix.npy", X)
    (tmp_path / "vector").write_text("weight\r\n1.5\r\n2\r\n")
    assert read_array(str(tmp_path / "matrix")).tolist() == X
    assert read_array(str(tmp_path / "matrix.npy")).tolist() == X
    assert read_array(str(tmp_path / "vector")).tolist() == [1.5, 2]
    for saved in (pd.Series([1.5, 2]), pd.DataFrame(X)):
        saved.to_csv(path := tmp_path / "pandas")
        assert read_array(str(path)).tolist() == saved.to_numpy().tolist()
    path.write_text('"x"\n"1" 1.5\n"2" 2\n')  # from R's write.table
    assert read_array(str(path)).tolist() == [1.5, 2]
    path.write_text("feature,w\nage,1\nsize,2\n")
    with pytest.raises(ed.InputError, match=r"line 2.*must hold only numbers"):
        read_array(str(path))
