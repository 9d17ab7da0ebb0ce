"""Edge lists and plain tables, as people and programs save them."""

import lacuna as la
import numpy as np
import pytest
from disguises import normal, units


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "data").write_bytes(text.encode())
        return tmp_path / "data"

    return save


def edges_of(path, **options):
    a = la.read_edges(path, **options).to_scipy().tocoo()
    return list(zip(a.row.tolist(), a.col.tolist(), a.data.tolist(), strict=True))


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize(
    "names",
    [
        "u v",
        "Source Target",
        "node1 node2",
        "FromNodeId ToNodeId",
        "from_station to_station",
        "i j",
        "user_a user_b",
        "start end",
        "SRC DST",
    ],
)
def test_a_heading_gives_the_columns_in_any_order(saved, rng, names, separator):
    first, second = names.split()
    columns = {first: (5, 6), second: (6, 7), "weight": (3, 4), "id": (0, 1), "timestamp": (9, 8), "row": (1, 2)}
    for count in range(2, len(columns) + 1):
        order = rng.permutation(list(columns)[:count])
        lines = [order, *([str(columns[name][k]) for name in order] for k in range(2))]
        for mark in ("", "# ", "A title\n\n"):
            text = mark + "\n".join(map(separator.join, lines))
            assert edges_of(saved(text)) == ([(5, 6, 3), (6, 7, 4)] if count > 2 else [(5, 6, 1), (6, 7, 1)]), text


@pytest.mark.parametrize(
    "text",
    [
        "weight,p,q\n3,5,6\n4,6,7\n",
        "id,parent,length\n5,6,3\n6,7,4\n",
        "id,p,q,cost\n0,5,6,3\n1,6,7,4\n",
        ",p,q,km\n0,5,6,3\n1,6,7,4\n",
        "to,node,weight\n6,5,3\n7,6,4\n",
        "#,from,to,km\n1,5,6,3\n2,6,7,4\n",
        "Edge #,from,to,km\n1,5,6,3\n2,6,7,4\n",
        "# FromNodeId\tToNodeId\n5\t6\t3\n6\t7\t4\n",
        "# Columns: target source weight\n6 5 3\n7 6 4\n",
        "target source weight\n6,5,3\n7,6,4\n",
        "To\t# From\tkm\n6\t5\t3\n7\t6\t4\n",
        "source,target,remarks,toll\n5,6,checked,3\n6,7,,4\n",
        "Source Node Target Node Weight\n5 6 3\n6 7 4\n",
        "5\t\t6\t3\n000000006\t7\t4\n",
        "5\t6\t3\t\n\t\n6\t7\t4\t\n",
        "source\ttarget\tweight\n5\t\t6\t\t3\n6\t\t7\t\t4\n",
        "v\t\tu\tweight\n6\t\t5\t3\n000000007\t6\t4\n",
        "Roads from A to B,,\n5,6,3\n6,7,4\n",
        '"V1" "V2" "V3"\n"1" 5 6 3\n"2" 6 7 4\n',
        'label,source,target,weight\n"Route #5",5,6,3\n# 1,2,3,4\nb,6,7,4\n',
        "source_name,source_id,target_name,target_id,weight\nann,5,bob,6,3\nbob,6,cy,7,4\n",
        "######\n# Roads\n5 6 3 # a note\n#1 2 3\n%1 2 3\n6 7 4\n\x1a",
    ],
)
def test_lists_with_one_reading(saved, text):
    assert edges_of(saved(text)) == [(5, 6, 3), (6, 7, 4)]


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize(
    "damage", ["#N/A", "#REF!", "#DIV/0!", "#NAME?", "#NV", "####", "****", "NA", "nan", "ann", "1O", "?", "\u22121", '""']
)
def test_no_row_is_dropped(saved, separator, damage):
    for heading in ([], ["source", "target", "weight"], ["A title"]):
        for row in range(3):
            for column in range(2 if damage in ("nan", "\u22121") else 3):
                rows = [["0", "1", "2"], ["1", "2", "3"], ["2", "0", "4"]]
                rows[row][column] = damage
                with pytest.raises(la.ParseError, match=r"data:\d"):
                    la.read_edges(saved("\n".join(map(separator.join, [heading, *rows]))))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("source,target\nann,bob\n1,2\n", ":2: 'ann,bob' may be a title or a damaged row"),
        ("ann,bob\nbob,cy\n1,2\n", ":1: 'ann,bob' may be"),
        ("source,target\nann,bob\n", "no line starts with two node numbers"),
        ("a,b\nb,a\n", "no line starts with two node numbers"),
        ("source,target,weight\n0,1,2\n1,2,3,5\n", ":3: the line has 4 fields, but the heading has 3"),
        ("source,target\n0,1,7\n", "2 names for 3 columns"),
        ("label,source,target\n#5,0,1\nb,1,2\n", ":2: this may be a comment or an edge"),
        ("Kante,von,nach\n0,5,6\n", "doesn't say which columns"),
        ("n,source,target\n0,5,6\n", "weights or row numbers"),
        ("node,weight\n0,5\n", "doesn't say which columns"),
        ("from_lat,from_lon,to_lat,to_lon\n1,2,3,4\n", "same node's column"),
        ("target node source node\n1 0\n", "doesn't match"),
        ("source,target,toll\n0,1,\n1,2,3\n", ":3: '3' may be a weight"),
        ("id,u,v\n0,1,2\nTotal,1,2\n", "row of totals"),
        ("% i j value\n2 2 2\n1 1 4\n2 2 5\n", "give the sizes"),
        ("3\n0 1\n1 2\n", "heading=True"),
        ("3 2\n0 1\n1 2\n", "give the sizes"),
        ("3 3 2\n0 1\n1 2\n", "heading=True"),
        ("0,1,2\n5,6,0.5\n6,7,1.0\n", "pandas"),
        (",0,1\n0,5,6\n", "heading=True"),
    ],
)
def test_doubtful_lists_are_refused(saved, text, words):
    with pytest.raises(la.ParseError, match=words):
        la.read_edges(saved(text))


@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize(
    "text",
    [
        "0\t\t5\n1\t2\t3\n",
        "0\t1\t\n1\t\t5\n",
        "0\t1\t2\n\t2\t5\n",
        "source\ttarget\tweight\n2\t\t5\n",
        "# source\ttarget\tweight\n\t2\t5\n",
        "source\ttarget\tweight\n0\t1\t2\n2\t\t5\n",
        "*** ***\n1 2\n",
    ],
)
def test_a_missing_node_is_refused(saved, text, weighted):
    with pytest.raises(la.ParseError, match=r"missing|fields|damaged"):
        la.read_edges(saved(text), weighted=weighted)


def test_a_first_row_of_nans_is_kept(saved):
    np.testing.assert_array_equal(la.read_dense(saved("-nan(ind) nan(ind)\n1 2\n")), [[np.nan, np.nan], [1, 2]])


def test_the_heading_option_settles_a_list(saved):
    for text in (
        "0,1\n5,6\n",
        ",0,1\n0,5,6\n",
        "8\n5 6\n",
        "8 1\n5 6\n",
        "p,q,r\n5,6,1\n",
        "2024 survey\n5 6\n",
        "from,to\n5,6,1\n",
    ):
        assert edges_of(saved(text), heading=True) == [(5, 6, 1)], text
    assert la.read_edges(saved("9 9 1\n5 6 2\n"), base=1, heading=True).shape == (9, 9)
    assert edges_of(saved("3 2\n0 1\n1 2\n"), heading=False) == [(0, 1, 1), (1, 2, 1), (3, 2, 1)]
    assert edges_of(saved("p,q,r\n5,6,0.5\n")) == [(5, 6, 0.5)]
    with pytest.raises(la.ParseError, match="isn't an edge"):
        la.read_edges(saved("ann,bob\n1,2\n"), heading=False)
    with pytest.raises(la.OperandError, match="heading"):
        la.read_edges(saved("0 1\n"), heading="no")


@pytest.mark.parametrize("delimiter", [" ", ",", ";", "\t", ", "])
def test_numpys_tables(tmp_path, rng, dtype, delimiter):
    path = tmp_path / "table"
    for rows, cols in ((1, 1), (1, 4), (2, 2), (5, 1), (7, 3), (300, 9)):
        d = (normal(rng, dtype, rows, cols) * units(rng, cols, 30)).astype(dtype)
        for header, comments in (("", "#"), ("A note", "# "), (delimiter.join(f"x{k}" for k in range(cols)), "")):
            np.savetxt(path, d, delimiter=delimiter, header=header, comments=comments)
            assert np.array_equal(la.read_dense(path, dtype), d)
            if min(rows, cols) == 1:
                assert np.array_equal(la.read_vector(path, dtype), d.ravel())


@pytest.mark.parametrize(
    "text",
    [
        "1.5 -2\n0 4\n",
        "\ufeffSurvey of 2024,\r\n,\r\nx,y\r\n1.5,-2\r\n\r\n0,4\r\n,\r\n",
        "1.5\t\t-2 # a note\n0.0000000\t4\n",
        "x\t\ty\n1.500\t-2\n0\t\t4\n",
        "1.5\t\t-2\n0\t\t4\n",
        "x\ty\t\n1.5\t-2\t\n0\t4\t\n\t\t\n",
        "\t1.5\t-2\t\n\t0\t4\n",
        "\t1.5 -2\n\t\n0 4\n",
        "*** Results ***\n1.5 -2\n0 4\n",
        "*********\nx y\n1.5 -2\n0 4\n",
        'A report\n""\nx y\n1.5 \u22122\n0 4\n',
        "# A matrix array of loads\n1.5 -2\n0 4\n",
        ",1.5,-2,\n,0,4,\n",
        "  1.5D+00  -2.0D+00\n  0.0D+00   4.0D+00\n",
        ",0,1\n0,1.5,-2\n1,0,4\n",
        "\tx\ty\nann\t1.5\t-2\nbob\t0\t4\n",
        '"","V1","V2"\n"1",1.5,-2\n"2",0,4\n',
        '"V1" "V2"\n"1" 1.5 -2\n"2" 0 4\n',
        "1.5+0i,-2\n0j,4-0i\n",
    ],
)
def test_tables_with_one_reading(saved, text):
    assert np.array_equal(la.read_dense(saved(text)), [[1.5, -2], [0, 4]])
    assert la.read_sparse(saved(text)).nnz == 3


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1,5;2\n", "decimal mark"),
        ("1,5 2,5\n", "decimal mark|isn't one number"),
        ("1,5\n2\n", "decimal mark"),
        ("1,,2\n", "missing"),
        ("1\t\t3\n4\t5\t\n\t8\t9\n", ":2: a value is missing"),
        ("1\t\t3\n4\t5\n", ":2: a value is missing"),
        ("1\t\t3\n0.123456789\t5\t\n", ":2: a value is missing"),
        ("1\t\n\t2\n", ":2: a value is missing"),
        ("1\t2\n\t\n3\t4\n", ":2: the row has no values"),
        ("x\ty\n1\t\n2\t\n", "the heading has 2 names"),
        ("x\ty\tz\t\n1\t\t3\t\n", "the heading has 3 names"),
        ("\tx\ty\n0\t\t2\n1\t\t4\n", "the heading has 2 names"),
        (",x,y\n0,2,\n1,4,\n", "the heading has 2 names"),
        ("******** ********\n1 2\n", ":1: .* damaged row"),
        ("****************\n1 2\n", ":1: .* damaged row"),
        ("x y\n********-1.5\n1 2\n", ":2: .* damaged row"),
        ("****\n1\n", ":1: .* damaged row"),
        ("NaNQ NaNQ\n1 2\n", ":1: the value is"),
        ("x y\n1 0.5 2\n2 3 4\n", "may be row numbers"),
        ("x,y\n1,\n2,\n", "the heading has 2 names"),
        ("load\nabout 1.5\n2\n", ":2: 'about 1.5' may be a title"),
        ("load\n\uff11\n2\n", ":2: the value is"),
        ('load\n""\n2\n', ":2: the row has no values"),
        ("1,2\n,\n3,4\n", ":2: the row has no values"),
        ('x\n1\n""\n2\n', ":3: the value is missing"),
        ("#N/A\n1\n", "'#N/A'"),
        ("NA\n1\n", "'NA'"),
        ("1 x\n1 2\n", ":1: '1 x' may be a title"),
        ("1\nTotal\n", ":2: the value is 'Total'"),
        ("ann,1\nbob,2\n", "no line has only numbers"),
        ("0,1\n2.5,3\n", "pandas"),
        ("0\n2.5\n3.0\n", "pandas"),
        ("2\n2.5\n3.5\n", "their count"),
        ("2 1\n5\n6\n", "gives sizes"),
        ("2 2 2\n1 1 4\n2 2 5\n", "size line"),
        ("%%MatrixMarkt matrix array real general\n1 1\n5\n", "starts with '%%MatrixMarket'"),
        ("", "empty"),
    ],
)
def test_doubtful_tables_are_refused(saved, text, words):
    with pytest.raises(la.ParseError, match=words):
        la.read_dense(saved(text))


def test_the_heading_option_settles_a_table(saved):
    assert np.array_equal(la.read_vector(saved("0\n2.5\n3.0\n"), heading=True), [2.5, 3])
    assert np.array_equal(la.read_vector(saved("0\n2.5\n3.0\n"), heading=False), [0, 2.5, 3])
    assert np.array_equal(la.read_vector(saved("0\n1\n2\n")), [0, 1, 2])
    with pytest.raises(la.ParseError, match="read_edges"):
        la.read_sparse(saved("4 1\n1 4\n"))
    assert np.array_equal(la.read_sparse(saved("4 1\n1 4\n"), heading=False).to_dense(), [[4, 1], [1, 4]])
