import csv
import gzip
import io
import json
import zipfile
from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from scipy.io import arff

from briskit._errors import InputError
from briskit._table import settle_columns
from briskit.io import _delimited, _json_lines, _text
from briskit.io.reading import read_batches, read_raw, read_table

NAMES = ["name", "country", "postcode", "joined", "income", "age", "active"]
ROWS = [
    ("Müller, Hans", "NA", "01234", date(2024, 1, 31), 1200.5, 30, True),
    ("José", "US", "20003", date(2024, 2, 1), 80.25, None, False),
    ('Ann "Red"', "DE", "90210", date(2023, 12, 5), 7.0, 41, True),
]


def as_csv(rows=(NAMES, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", **dialect).writerows(rows)
    return text.getvalue()


CLEAN = as_csv()
HEADER, *LINES = CLEAN.splitlines(keepends=True)


@pytest.fixture
def file(tmp_path):
    def write(content, name="table[1].csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.fixture
def workbook(tmp_path):
    def write(*, top=0, left=0, **sheets):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(top + number, left, row)
        return tmp_path / "book.xlsx"

    return write


def assert_is_the_table(table):
    assert (table.columns, table.rows()) == (NAMES, ROWS)


SPELLINGS = {
    "clean": CLEAN,
    "windows": b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "cp1252": CLEAN.encode("cp1252"),
    "utf-16 tabs": as_csv(delimiter="\t").encode("utf-16"),
    "utf-32": CLEAN.encode("utf-32"),
    "gzip": gzip.compress(CLEAN.encode("cp1252")),
    "bars": as_csv(delimiter="|"),
    "decimal commas": as_csv(delimiter=";").replace(".", ","),
    "excel's hint": "sep=;\n" + as_csv(delimiter=";"),
    "all quoted": as_csv(quoting=csv.QUOTE_ALL),
    "spaces": as_csv(delimiter="|").replace("|", "| ").replace("\n", " \n"),
    "title": "Customers, by country\n\n" + CLEAN,
    "title above bars": "Customers, by country\n\n" + as_csv(delimiter="|"),
    "padded title": "Customers,,,,,,\nExported,today,,,,,\n,,,,,,\n" + CLEAN,
    "empty rows": HEADER + "\n" + LINES[0] + ",,,,,,\n   \n" + "".join(LINES[1:]) + ",,,,,,\n\n",
    "margins": "".join(f",{line.rstrip()},\n" for line in (HEADER, *LINES)),
    "separator after each row": HEADER + "".join(LINES).replace("\n", ",\n"),
}


@pytest.mark.filterwarnings("ignore:.*is not UTF-8")
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_csv_file_reads_the_same_however_it_was_saved(file, spelling):
    assert_is_the_table(read_table(file(SPELLINGS[spelling])))


def test_every_format_gives_the_same_table(file, workbook, tmp_path):
    lines = "".join(json.dumps(dict(zip(NAMES, row, strict=True)), default=str) + "\n" for row in ROWS)
    pl.DataFrame(ROWS, NAMES, orient="row").write_parquet(tmp_path / "table[1].parquet")
    paths = [
        file(lines, "table.JSONL"),
        file(gzip.compress(lines.encode()), "table.jsonl.gz"),
        tmp_path / "table[1].parquet",
        workbook(top=2, left=1, notes=[["Read me"], ["first"]], data=[["Customers"], [], NAMES, *ROWS]),
    ]
    for path in paths:
        assert_is_the_table(read_table(path))
        batches = list(read_batches(path, batch_rows=2))
        assert [batch.height for batch in batches] == [2, 1]
        assert pl.concat(batches).equals(read_raw(path))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, "cp1252") for text in ("café", "£5 note", "20 °C", "São Ação", "Größe")),
        ("Москва и Казань", "cp1251"),
        ("很快，好吃，味道足，没有送水，我们下次还会再来", "gb18030"),
        ("弟竣漓朗 §§¶¶", "utf-8"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*is not UTF-8")
def test_short_files_are_not_garbled(file, text, encoding):
    assert read_raw(file(f"a,b\n{text},1\n".encode(encoding))).item(0, "a") == text


@pytest.mark.parametrize(("text", "encoding"), [("Łódź", "cp1250"), ("北京", "gb18030"), ("서울", "cp949")])
def test_an_encoding_that_the_file_does_not_show_is_not_guessed_in_silence(file, text, encoding):
    path = file(("city,n\n" + "London,1\n" * 300 + f"{text},2\n").encode(encoding))
    with pytest.warns(UserWarning, match="too few words to show its encoding"):
        read_raw(path)
    assert read_raw(path, encoding=encoding).item(-1, "city") == text


@pytest.mark.parametrize("name", ["^a.*$", "*"])
@pytest.mark.parametrize("values", [["1.5", "2.5"], ["x", "y"], ["2024-01-31", "2024-02-01"], ["true", "false"]])
def test_a_name_is_never_taken_for_a_pattern(file, workbook, tmp_path, name, values):
    expected = read_table(file(as_csv([["k", "ab"], *zip(values, "uv", strict=True)]))).rows()
    rows = [[name, "ab"], *zip(values, "uv", strict=True)]
    pl.DataFrame({name: values, "ab": ["u", "v"]}).write_parquet(tmp_path / "a.parquet")
    declarations = f"@attribute '{name}' string\n@attribute ab {{u,v}}\n@data\n"
    for path in [
        file(as_csv(rows)),
        file(as_csv(rows).rstrip(), "irregular.csv"),
        file("".join(json.dumps({name: value, "ab": other}) + "\n" for value, other in rows[1:]), "a.jsonl"),
        file(declarations + as_csv(rows[1:]), "a.arff"),
        tmp_path / "a.parquet",
        workbook(data=rows),
    ]:
        table = read_table(path)
        assert (table.columns, table.rows()) == (rows[0], expected)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("sample_bytes", range(60, 64))
def test_the_sample_may_end_inside_a_character(file, monkeypatch, encoding, sample_bytes):
    monkeypatch.setattr(_text, "_SAMPLE_BYTES", sample_bytes)
    content = (("\ufeff" if encoding.endswith("be") else "") + "a,b\n" + "é東,é東\n" * 20).encode(encoding)
    assert read_raw(file(content)).rows() == [("é東", "é東")] * 20


def test_options_overrule_the_guesses(file):
    path = file("a b c\nŁódź 01/02/2024 7\n".encode("cp1250"))
    table = read_table(path, sep=" ", encoding="cp1250", date_format="%m/%d/%Y", kinds={"c": "category"})
    assert table.rows() == [("Łódź", date(2024, 1, 2), "7")]


@pytest.mark.parametrize("seed", range(20))
def test_blocks_of_any_size_give_the_rows_that_were_written(file, monkeypatch, seed):
    """Regular blocks go to Polars, the others to the csv module, and quoted line breaks straddle blocks."""
    rng = np.random.default_rng(seed)
    pieces = ["x", "x", "y z", "é", ",", ";", '"', "\n", "\t", "#", "\\", ""]
    rows = [["k", *("".join(rng.choice(pieces, rng.integers(3))) for _ in range(2))] for _ in range(150)]
    monkeypatch.setattr(_delimited, "_BLOCK_CHARACTERS", int(rng.integers(60, 300)))
    path = file(as_csv([["a", "b", "c"], *rows], delimiter=",;\t"[seed % 3]))
    expected = [tuple(cell or None for cell in row) for row in rows]
    assert read_raw(path).rows() == expected
    assert pl.concat(read_batches(path, batch_rows=7)).rows() == expected


def test_raw_rows_line_up_with_a_spreadsheets(file):
    assert read_raw(file("a,b\n1,2\n,\n\n3,4\n,\n")).rows() == [("1", "2"), (None, None), ("3", "4")]
    assert read_table(file("a\n1\n\n3\n\n")).rows() == [(1,), (None,), (3,)]


@pytest.mark.parametrize("details", ["Exported,today\n\n", "# one\n# two\n", "Sales\nBy,Ann\n,\n"])
def test_details_as_wide_as_the_table_are_not_its_header(file, details):
    assert read_table(file(details + "a,b\n1,2\n3,4\n")).to_dicts() == [{"a": 1, "b": 2}, {"a": 3, "b": 4}]


def test_tabs_without_quoting(file):
    path = file('label\ttext\nham\t"Hi" she said\nspam\t"Win\n', "sms.tsv")
    assert read_raw(path)["text"].to_list() == ['"Hi" she said', '"Win']


@pytest.mark.parametrize(
    ("header", "names"),
    [(",a,b", ["column_1", "a", "b"]), ("a,,b", ["a", "column_2", "b"]), ("0,1,2", None), ("a,2020,2010", None)],
)
def test_unusual_headers(file, header, names):
    assert read_raw(file(f"{header}\n5,6,7\n8,9,3\n")).columns == (names or header.split(","))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "\n \n", "is empty"),
        ("a.csv", "a,b\n", "no rows"),
        ("a.csv", bytes(range(256)) * 8, "binary"),
        ("a.csv", bytes(1000), "binary"),
        ("a.csv", np.random.default_rng(0).bytes(5000), "binary"),
        ("a.csv", CLEAN[:-12], "cut off: its last line, 4"),
        ("a.csv", 'a,b\n1,"x\n2,y\n', "Line 2 .* never closed"),
        ("a.csv", 'a,b\n1,"x"y\n', "Line 2 .* after a closing quote"),
        ("a.csv", "a,b\n1,2\n3,4,5\n6,7\n", "Line 3 .* 3 cells, but the header has 2"),
        ("a.csv", "a,b\nx,y\nz,w\nu,v,t\n", "Line 4 .* 3 cells, but the header has 2"),
        ("a.csv", "a,b,c\n1,2,3\n4,5\n6,7,8\n", "Line 3 .* 2 cells"),
        ("a.csv", "a,b\nx,y\nu,v,t,s,r\nz,w\n", "Line 3 .* 5 cells, but the header has 2"),
        ("a.csv", "a,b\nrow1,1,2\nrow2,3,4\n", "Line 2 .* 3 cells"),
        ("a.csv", "a,a\n1,2\n", "2 columns named 'a'"),
        ("a.csv", "5.1,3.5,setosa\n4.9,3.0,setosa\n", "no header"),
        ("a.csv", "item,n\nx,1\ny,2\nTotal,3\n", "row of totals"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-20], "cut-off"),
        ("a.parquet", b"PAR1\x15\x00", "cut off"),
        ("a.xlsx", b"PK\x03\x04\x14\x00", "cut off"),
        ("a.jsonl", '{"a": 1}\n{"a": ', "Line 2 .* cut off"),
        ("a.jsonl", '[{"a": 1}]', "JSON array"),
        ("a.jsonl", '{"a": "\\ud800"}', "half of a character"),
        ("a.arff", "@relation r\n@attribute a numeric\n", "no @data"),
        ("a.arff", "@attribute a real\n@attribute b real\n@data\n1,2\n3", "Line 5 .* cut off"),
        ("a.arff", "@attribute a {x,y}\n@data\nx\nz\n", "Row 2 of column 'a' holds 'z'"),
        ("a.arff", "@attribute a real\n@data\nx\n", "Row 1 of column 'a' holds 'x'"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_a_bad_file_gets_one_clear_error(file, name, content, message):
    for read in (read_table, lambda path: list(read_batches(path))):
        with pytest.raises(InputError, match=message):
            read(file(content, name))


def test_bad_paths_and_options(file, tmp_path):
    for path, options, message in [
        (tmp_path / "absent.csv", {}, "No such file"),
        (tmp_path, {}, "a folder"),
        (file(CLEAN), {"encoding": "klingon"}, "not an encoding"),
        (file(CLEAN), {"encoding": "ascii"}, "not ascii text"),
        (file(CLEAN), {"sep": "::"}, "one character"),
    ]:
        with pytest.raises(InputError, match=message):
            read_table(path, **options)


def test_limits(file, workbook):
    with pytest.raises(InputError, match="longer than the limit"):
        read_raw(file(gzip.compress(b"a\n" + b"x" * 2 * _text.MAX_LINE, 1)))
    with pytest.raises(InputError, match="100,001 columns"):
        read_raw(file(",".join(f"c{number}" for number in range(100_001))))
    path = workbook(data=[["a"], *[[]] * 9_999, [None] * 16_000 + [1]])
    assert zipfile.is_zipfile(path)
    with pytest.raises(InputError, match="past the limit"):
        read_raw(path)


def test_stated_kinds_survive_where_a_type_can_carry_them(file):
    path = file("class,order_id,day\n1,7,20240131\n2,8,20240201\n")
    kinds = {"class": "category", "order_id": "number", "day": "date"}
    table = read_table(path, kinds=kinds, date_format="%Y%m%d")
    assert {column.name: column.kind for column in settle_columns(table)} == kinds


def test_between_two_tables_the_sheet_is_not_guessed(workbook):
    path = workbook(train=[["a", "b"], [1, 2]], test=[["a", "b"], [3, 4]])
    with pytest.raises(InputError, match="'train', 'test'"):
        read_table(path)
    assert read_table(path, sheet="Test").rows() == read_table(path, sheet=2).rows() == [(3, 4)]
    with pytest.raises(InputError, match="no sheet 'other'"):
        read_table(path, sheet="other")


def test_numbers_beside_text_in_a_sheet_keep_every_digit(workbook):
    path = workbook(data=[["x", "y"], [1.23456789012e-11, "NA"], ["?", 0.1234567890123]])
    assert read_table(path).rows() == [(1.23456789012e-11, None), (None, 0.1234567890123)]


def test_late_keys_and_nested_values(file, tmp_path, monkeypatch):
    monkeypatch.setattr(_json_lines, "_BLOCK_CELLS", 1)
    path = file('{"a": 1}\n\n{"b": [1, 2], "a": "x"}\n', "a.jsonl")
    assert [batch.rows() for batch in read_batches(path, batch_rows=1)] == [[("1", None)], [("x", "[1, 2]")]]
    assert read_raw(path).rows() == [("1", None), ("x", "[1, 2]")]
    pl.DataFrame({"tags": [[1, 2], None]}).write_parquet(tmp_path / "a.parquet")
    assert read_raw(tmp_path / "a.parquet").rows() == [("[1,2]",), (None,)]


def test_arff_follows_its_declarations(file):
    content = """% a comment
        @RELATION r
        @ATTRIBUTE 'the class' {3, 1, 2}
        @attribute size\tREAL
        @attribute note string
        @attribute day date "dd/MM/yyyy HH:mm"
        @DATA
        2, 01, 'it\\'s 5%, really', "01/02/2024 10:30" % another
        ?,?,?,?
        {2 'a, b'}
    """
    table = read_table(file(content, "a.arff"))
    assert table.schema["the class"] == pl.Enum(["3", "1", "2"])
    assert table.rows() == [
        ("2", 1, "it's 5%, really", datetime(2024, 2, 1, 10, 30)),
        (None,) * 4,
        ("3", 0, "a, b", None),
    ]


@pytest.mark.parametrize(
    "name",
    [
        *("adult.csv.gz", "bank_marketing.csv", "bfi.csv", "boston.csv", "california_housing.csv.gz", "letter.csv"),
        *("diamonds.csv.gz", "mall_customers.csv", "mammography.csv", "sms_spam.csv", "titanic.csv", "waimai_10k.csv"),
        *("wholesale_customers.csv", "winequality_white.csv"),
    ],
)
def test_real_tables_equal_pandas_reading(data_dir, name):
    expected = pd.read_csv(data_dir / name, sep=";" if "bank" in name else ",")
    table = read_table(data_dir / name)
    assert table.columns == list(expected)
    for column in table:
        values = [None if pd.isna(value) else value for value in expected[column.name]]
        assert column.to_list() == [value.strip() if isinstance(value, str) else value for value in values]


def test_real_tables_with_quirks(data_dir):
    with pytest.warns(UserWarning, match="'Real Bed' read as missing"):
        listings = read_table(data_dir / "airbnb_dc.csv")
    assert listings.shape == (3721, 19)
    assert (listings["price"][0], listings["price"].null_count(), (listings["price"] >= 1000).sum()) == (160, 2, 20)
    assert {name for name, dtype in listings.schema.items() if not dtype.is_numeric()} == {
        *("room_type", "city", "zipcode", "state")
    }
    messages = read_table(data_dir / "sms_spam_latin1.csv")
    assert messages.shape == (5572, 2)
    assert "£" in "".join(messages["text"])
    assert read_table(data_dir / "weka/soybean.arff")["class"].n_unique() == 19


@pytest.mark.parametrize(
    "name", ["weather.nominal", "weather.numeric", "contact-lenses", "vote", "labor", "credit-g", "iris"]
)
def test_real_arff_files_equal_scipys_reading(data_dir, name):
    expected, _ = arff.loadarff(data_dir / "weka" / f"{name}.arff")
    rows = [[cell.decode() if isinstance(cell, bytes) else cell for cell in row] for row in expected.tolist()]
    assert read_table(data_dir / "weka" / f"{name}.arff").rows() == [
        tuple(None if cell == "?" or cell != cell else cell for cell in row) for row in rows
    ]


@pytest.mark.parametrize("title", ["", "Bericht 2024\n\n"])
def test_semicolons_win_where_every_name_and_cell_has_a_comma(tmp_path, title):
    (tmp_path / "t.csv").write_text(f"{title}Gewicht, kg;Preis, EUR\n1,5;2,5\n3,25;4,75\n7,5;1,5\n")
    assert read_table(tmp_path / "t.csv").row(1, named=True) == {"Gewicht, kg": 3.25, "Preis, EUR": 4.75}


def test_semicolons_inside_the_cells_of_a_comma_file_stay_there(tmp_path):
    (tmp_path / "t.csv").write_text("n,tags,m\n1,a;b,3\n2,c;d,4\n3,e;f,5\n")
    assert read_table(tmp_path / "t.csv").row(0) == (1, "a;b", 3)
