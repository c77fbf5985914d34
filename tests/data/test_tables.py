"""One table, saved in many ways, must give one result."""

import json
import unicodedata

import openpyxl
import pandas as pd
import pytest

from labelsift.data import read_data
from labelsift.errors import LabelsiftError

TRUTH = {"x/001.png": "café", "x/002.png": "café", "y/003.png": "007", "y/é 4.png": "NA"}
BODY = "".join(f"{path},{label}\n" for path, label in TRUTH.items())
CSV = "path,label\n" + BODY
IDS = CSV.replace("path", "id").replace(".png", "").replace("x/", "").replace("y/", "")
RECORDS = [{"path": path, "label": label} for path, label in TRUTH.items()]
FRAME = pd.DataFrame(RECORDS)


def each_row(template, header):
    rows = (template.format(n=n, p=p, c=c) for n, (p, c) in enumerate(TRUTH.items(), 1))
    return "\n".join([header, *rows])


SAVED = {
    "plain": CSV,
    "semicolons": CSV.replace(",", ";"),
    "tabs": CSV.replace(",", "\t"),
    "sep line": "sep=;\n" + CSV.replace(",", ";"),
    "bom": CSV.encode("utf-8-sig"),
    "utf-16": CSV.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CSV.encode("utf-16-le"),
    "windows-1252": CSV.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", CSV),
    "crlf": CSV.replace("\n", "\r\n"),
    "cr": CSV.replace("\n", "\r"),
    "titles and totals": f"Survey,\nImage,all of them\n\n{CSV}\nTotal,4\n",
    "a number above ids": "Batch,2\n" + IDS,
    "empty rows": CSV.replace("\n", "\n,\n\n"),
    "two files joined": CSV + CSV,
    "other names": "File Name,Class\n" + BODY,
    "unusual names": "Titel\nBild,Sorte\n" + BODY,
    "no header": BODY,
    "ids without header": IDS.partition("\n")[2],
    "space separated": BODY.replace(",", " ").replace("y/é 4.png", '"y/é 4.png"'),
    "padded": each_row(' {p} , "{c}"', " path , label "),
    "reversed": "\n".join(["label,path", *(f"{c},{p}" for p, c in reversed(TRUTH.items()))]),
    "trailing delimiter": each_row("{p},{c},", "path,label"),
    "row numbers": each_row("{n},{p},{c}", ",path,label"),
    "ids that are not the files'": each_row("{n}{n},{p},{c}", "id,snap,label").replace("11", "3"),
    "remarks": each_row('{p},"see, too\nrow {n}",{c}', "path,notes,kind"),
    "row names of R": each_row('"{n}" "{p}" "{c}"', '"path" "label"'),
    "pasted into one column": each_row('"{p},{c}"', '"path,label"'),
    "copied as path": each_row('"""D:\\{p}""",{c}', "path,label"),
    "forced to text": each_row('{p},="{c}"', "path,label"),
    "markdown": each_row("| {p} | {c} |", "| path | label |\n|---|---|"),
    "one-hot": pd.get_dummies(FRAME, columns=["label"]).to_csv(),
    "ticks": "file,café,007,NA\n001,x,,\n002,X,,\n003,,x,\né 4,,,x",
    "backslashes": CSV.replace("/", "\\"),
    "bare names": CSV.replace("x/", "").replace("y/", ""),
    "ids": IDS,
    "ids without their zeros": IDS.replace("001", "1").replace("002", "2.0"),
    "upper case": CSV.replace(".png", ".PNG"),
    "converted since": CSV.replace(".png", ".jpg"),
    "moved since": CSV.replace("x/", "old/").replace("y/", "old/"),
    "extra folder": each_row("./data/{p},{c}", "path,label"),
    "another computer": each_row("C:\\Users\\me\\photos\\{p},{c}", "path,label"),
    "addresses": each_row("https://example.org/{p}?w=9,{c}", "url,label").replace(
        "é 4", "%C3%A9%204"
    ),
}


@pytest.fixture
def root(make):
    return make(*TRUTH)


@pytest.fixture
def check(root, labels_of):
    def same(source):
        train, test = read_data(root, labels=source)
        assert list(labels_of(train).items()) == list(TRUTH.items())
        assert (train.skipped, test) == ([], None)

    return same


@pytest.mark.parametrize("way", SAVED)
def test_delimited(way, table, check):
    check(table(SAVED[way]))


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1252", ["Größe", "Käse", "Möwe"]),
        ("cp1250", ["żółw", "łoś", "pies"]),
        ("cp1251", ["кошка", "собака", "птица"]),
        ("cp932", ["シャツ", "ズボン", "帽子"]),
        ("gbk", ["衬衫", "裤子", "帽子"]),
        ("big5", ["襯衫", "褲子", "帽子"]),
        ("cp949", ["셔츠", "바지", "모자"]),
    ],
)
def test_excel_in_other_languages(root, table, encoding, labels):
    rows = "".join(f"{number},{label}\r\n" for number, label in enumerate(labels, 1))
    train, _ = read_data(root, labels=table(f"id,label\r\n{rows}".encode(encoding)))
    assert train.labels == {"label": labels}
    assert "save it as CSV in UTF-8" in train.notes[0]


def test_utf8_is_recognised_by_one_late_letter(root, table):
    rows = "path,label\n" + "x/001.png,tea\n" * 20_000 + "x/002.png,café\n"
    assert read_data(root, labels=table(rows))[0].labels == {"label": ["tea", "café"]}


@pytest.mark.parametrize("written", ["100000", "100000.0", '"100,000"', "1E+05", "1.00e+05"])
def test_ids_as_spreadsheets_write_numbers(make, table, labels_of, written):
    root = make("0100000.png", "0.png", "123456789012.png")
    train, _ = read_data(root, labels=table(f"id,label\n{written},a\n0,b\n1.23457E+11,b\n"))
    assert labels_of(train) == {"0.png": "b", "0100000.png": "a"}
    ((path, reason),) = train.skipped
    assert path == "1.23457E+11" and "rounded" in reason


def test_yes_or_no_columns_are_not_taken_for_one_hot(root, table):
    train, _ = read_data(root, labels=table("id,label,blurred\n1,1,0\n2,0,1\n"))
    assert train.labels == {"label": ["1", "0"]}


def test_json(table, check):
    check(table("\n".join(map(json.dumps, RECORDS)), "labels.jsonl"))
    check(table(json.dumps(RECORDS, indent=1), "labels.json"))
    check(table(json.dumps(TRUTH), "labels.json"))


def test_parquet_and_dataframes(root, table, check):
    check(table(FRAME.astype({"label": "category"}).to_parquet(), "labels.parquet"))
    check(FRAME)
    check(FRAME.set_index("path"))
    check(FRAME.iloc[[3, 1, 0, 2]].assign(path=lambda rows: [root / path for path in rows.path]))


def test_workbook_with_cover_sheet_numbers_and_merged_cells(tmp_path, check):
    book = openpyxl.Workbook()
    book.active.append(["About", "this survey"])
    sheet = book.create_sheet("Labels")
    for row in [["Title"], [], ["id", "label"], [1, "café"], [2], [3, 7], ["é 4", "NA"]]:
        sheet.append([None, *row])
    sheet.merge_cells("C4:C5")
    sheet["C6"].number_format = "000"
    book.save(tmp_path / "labels.xlsx")
    check(tmp_path / "labels.xlsx")
    book.copy_worksheet(sheet)
    book.save(tmp_path / "labels.xlsx")
    with pytest.raises(LabelsiftError, match="'Labels', 'Labels Copy'"):
        check(tmp_path / "labels.xlsx")


def test_csv_pasted_into_a_workbook(tmp_path, check):
    pd.Series(CSV.splitlines()).to_excel(tmp_path / "labels.xlsx", header=False, index=False)
    check(tmp_path / "labels.xlsx")


def test_the_table_may_stand_for_its_folder(root, labels_of):
    (root / "labels.csv").write_text(CSV, encoding="utf-8")
    assert labels_of(read_data(root / "labels.csv")[0]) == TRUTH


@pytest.mark.parametrize("labels", [["NA", "None", "nan", "null"], ["7", "7.0", "1e3", "007"]])
def test_labels_stay_as_typed(root, table, labels):
    rows = "".join(f"{path},{label}\n" for path, label in zip(TRUTH, labels, strict=True))
    assert read_data(root, labels=table("path,label\n" + rows))[0].labels == {"label": labels}


def test_integers_with_a_gap_stay_integers(root):
    train, _ = read_data(root, labels=FRAME.assign(label=[1, None, 2, 2]))
    assert train.labels == {"label": ["1", None, "2", "2"]}


def test_an_unlabelled_first_row_is_no_title(root, table):
    train, _ = read_data(root, labels=table(BODY.replace("café", "", 1)))
    assert train.labels == {"label": [None, "café", "007", "NA"]}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (each_row("{p},{c},{c}", "path,label_a,label_b"), {}, "'label_a', 'label_b'.*--label-col"),
        (each_row("{p},{c},{c}", "path,class,label"), {}, "'class', 'label'"),
        (each_row("{p},{c},0.{n}", "path,kind,label_score"), {}, "'kind', 'label_score'"),
        (each_row("{p},{c},{c}", "path,label,label"), {}, "2 columns .* named 'label'"),
        (each_row("{p},x/001.png,{c}", "left,right,label"), {}, "'left', 'right'.*--path-column"),
        (each_row("{p}", "path"), {}, "no column of labels, only 'path'"),
        (CSV, {"label_columns": ["breed"]}, "no column 'breed'.*'path', 'label'"),
        (CSV, {"group_column": "owner"}, "--group-column"),
        (CSV.replace("NA", "red, dark"), {}, "Row 5 .* 3 cells"),
        (CSV.replace("x/002", '"x/002'), {}, "Line 3 .* never closed"),
        ("path,label\nother.png,a\n", {}, "No row .* 'path: other.png'.* 'x/001.png'"),
        ("id,label\n1.23457E+11,a\n", {}, "spreadsheet has rounded"),
        ("id,Foto,label\n1,3,a\n2,1,b\n", {}, "'id', 'Foto'.*--path-column"),
        ("id,old,torn\n1,1,0\n2,0,0\n3,0,0\n", {}, "'old', 'torn'.*--tags.*--label-column"),
        ("path,label\n", {}, "no rows"),
        ("", {}, "no rows"),
        (bytes(range(256)), {}, "not text"),
        ("a,b\n" * 5_000_002, {}, "limit of 5,000,000 rows"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_refusals(root, table, content, options, message):
    with pytest.raises(LabelsiftError, match=message):
        read_data(root, labels=table(content), **options)


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls", "a.ods", "a.numbers", "a.parquet", "a.jsonl"])
def test_a_file_that_is_not_what_its_name_says(root, table, name):
    with pytest.raises(LabelsiftError, match=name):
        read_data(root, labels=table(CSV, name))


@pytest.mark.parametrize(
    ("limit", "name", "write"),
    [
        ("table.MAX_CELLS", "a.csv", lambda file: FRAME.to_csv(file, sep="|")),
        ("table.MAX_ROWS", "a.xlsx", FRAME.to_excel),
        ("table.MAX_ROWS", "a.parquet", FRAME.to_parquet),
        ("table.MAX_ROWS", "a.json", lambda file: FRAME.to_json(file, orient="records")),
        ("formats.MAX_FILE_BYTES", "a.csv", FRAME.to_csv),
        ("workbook.MAX_FILE_BYTES", "a.xlsx", FRAME.to_excel),
    ],
)
def test_limits_hold_in_every_format(root, tmp_path, monkeypatch, limit, name, write):
    write(tmp_path / name)
    monkeypatch.setattr(f"labelsift.data.tables.{limit}", 3)
    with pytest.raises(LabelsiftError, match="limit of"):
        read_data(root, labels=tmp_path / name)


@pytest.mark.parametrize(
    "labels",
    [["A320", "Falcon 900", "Falcon 2000", "DC-3"], ["Cessna 172 P", "Spitfire", "A 1", "A 2"]],
)
@pytest.mark.parametrize("header", ["", "id label\n"])
def test_in_a_list_the_rest_of_the_line_is_the_label(make, table, labels, header):
    lines = "".join(f"{100 + n} {label}\n" for n, label in enumerate(labels))
    root = make(*(f"{100 + n}.png" for n in range(4)))
    train, _ = read_data(root, labels=table(header + lines, "list.txt"))
    assert train.labels == {"label": labels}


def test_a_count_above_a_header_that_omits_the_names(make, table):
    text = "3\nBald Young \n001.png  1 -1\n002.png -1  1\n003.png  1  1\n"
    root, file = make("001.png", "002.png", "003.png"), table(text, "list_attr.txt")
    train, _ = read_data(root, labels=file, label_columns=["Young"])
    assert (train.labels, train.skipped) == ({"Young": ["-1", "1", "1"]}, [])
    assert read_data(root, labels=file)[0].labels["Bald"] == ["yes", "no", "yes"]


def test_text_that_is_cut_off_within_a_letter_is_never_read_with_a_loss(root, table):
    with pytest.raises(LabelsiftError, match="cut off or mixes encodings"):
        read_data(root, labels=table(CSV.encode("utf-16") + b"x"))
