import gzip

import pyarrow as pa
import pytest

PAIRS = [(1, 0.75), (0, 0.5), (0, 0.125)]
TABLE = "y,p,note\n1,0.75,a\n0,0.5,b\n0,0.125,c\n"
SPELLINGS = {
    "byte-order mark": "\ufeff" + TABLE,
    "windows line ends": TABLE.replace("\n", "\r\n"),
    "old mac line ends": TABLE.replace("\n", "\r"),
    "mixed line ends": TABLE.replace("a\n", "a\r\n"),
    "no last line end": TABLE.strip(),
    "decimal commas": TABLE.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'y,p\n1,"0,75"\n0,"0,5"\n0,"0,125"\n',
    "tabs": TABLE.replace(",", "\t"),
    "bars": TABLE.replace(",", "|"),
    "title": 'Scores, "March\nmodel,p\n,,\n' + TABLE,
    "separator line": "sep=,\n" + TABLE,
    "blank rows": TABLE.replace("b\n", "b\n\n,,\n   \n , ,\n"),
    "header in capitals": TABLE.replace("y,p", " Y ,P"),
    "spaces": TABLE.replace(",", " , "),
    "quotes after spaces": 'y, p\n"1", "0.75"\n"0", "0.5" \n"0", "0.125"\n',
    "line end in a cell": TABLE.replace("b\n", '"b\n1,0.9,""x"""\n'),
    "inch mark": TABLE.replace("b\n", '5" disk\n'),
    "separator after each row": TABLE.replace("\n", ",\n").replace("note,", "note"),
    "two files end to end": TABLE.replace("b\n", "b\ny,p,note\n"),
    "another encoding in a column not read": TABLE.replace("b", "é").encode("latin-1"),
    "gzip in two members": gzip.compress(TABLE[:12].encode()) + gzip.compress(TABLE[12:].encode()),
    "zstd": pa.compress(TABLE.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_spelling_gives_the_same_rows(read, name):
    got = read(SPELLINGS[name])
    assert (got.pairs, got.account.read) == (PAIRS, 3)


@pytest.mark.parametrize("content", ["", "\n\n", "y,p", "y,p\n", "\ufeff", gzip.compress(b"")])
def test_a_file_with_no_rows_is_no_error(read, content):
    assert read(content).account.read == 0


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "utf-8-sig"])
def test_a_named_encoding(read, small_pieces, encoding):
    content = ("y,p,città\n" + "1,0.5,Forlì\n" * 20).encode(encoding)
    assert read(content, by=["città"], encoding=encoding).by == {"città": ["Forlì"] * 20}


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_another_encoding_is_never_guessed(refusal, encoding):
    assert "--encoding" in refusal("y,p,town\n1,0.5,Forlì\n".encode(encoding), by=["town"])


@pytest.mark.parametrize("bad", ["0,0.5,a,b", "0,0.5", '0,0.5,"open', "0,high,a", "2,0.5,a"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_bad_row_is_located_and_costs_only_itself(read, refusal, small_pieces, bad, end):
    content = end.join(["Title", "", "y,p,note", *["1,0.5,a", ""] * 15, bad, *["0,0.5,b"] * 20])
    assert refusal(content).startswith("log, line 34")
    got = read(content, skip_invalid=True)
    assert (got.account.used, got.account.read) == (35, 36)
    assert [complaint[:12] for complaint in got.complaints] == ["log, line 34"]


def test_cells_of_several_lines_survive_the_cut_between_pieces(read, refusal, small_pieces):
    content = "y,p,note\n" + '1,0.5,"one\ntwo\nthree"\n' * 30
    assert read(content, by=["note"]).by["note"] == ["one\ntwo\nthree"] * 30
    assert "line 92" in refusal(content + "1,7,x\n")


def test_a_mistyped_column_is_answered_with_the_closest(refusal):
    assert "Did you mean 'risk'?" in refusal("Export\ny;risk\n1;0.5\n", score="rsik")
    assert "Did you mean 'shop'" in refusal("y,p,shop\n1,0.5,a\n", by=["shp"])


def test_two_columns_of_one_name_are_refused(refusal, read):
    assert "More than one column" in refusal("y,p,p\n1,0.5,0.6\n")
    assert read("y,P,p\n1,0.5,0.6\n").prediction == [0.6]


def test_a_cut_off_archive_is_refused(refusal):
    assert "log cannot be read" in refusal(gzip.compress(TABLE.encode() * 100)[:-20])


def test_a_row_of_class_names_is_not_taken_for_a_header(refusal):
    assert "Did you mean 'truth'" in refusal("truth,c,a,b\na,a,1,0\n", label="truht", probs="a,b")
