import csv
import io

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from labelsift.data import read_data
from labelsift.data.spreadsheet import csv_bytes


def test_only_formulas_are_guarded():
    texts = ["=1+1", "+a", "-b", "@c", "a=b", "'tis", "007", "é", None]
    frame = pd.DataFrame({"=name": texts, "number": -1.5})
    content = csv_bytes(frame)
    assert content.startswith(b"\xef\xbb\xbf")
    names, numbers = zip(*csv.reader(io.StringIO(content.decode("utf-8-sig"))), strict=True)
    assert names == ("'=name", "'=1+1", "'+a", "'-b", "'@c", "a=b", "'tis", "007", "é", "")
    assert set(numbers[1:]) == {"-1.5"}
    assert frame.iloc[0, 0] == "=1+1"


def test_numbers_and_paths_stay_usable_by_other_programs():
    paths = ["-abc.png", "=a/b.png", "\tc.png", "d.png", "'+e.png"]
    frame = pd.DataFrame({"path": paths, "label": ["-1", "+2.5e3", "-1+1", "\t=x", "\r=y"]})
    table = pd.read_csv(io.BytesIO(csv_bytes(frame)), dtype=str)
    assert list(table["path"]) == ["./-abc.png", "./=a/b.png", "./\tc.png", "d.png", "./'+e.png"]
    assert list(table["label"]) == ["-1", "+2.5e3", "'-1+1", "'\t=x", "'\r=y"]


TEXT = st.text("=+-@'\",;|\t\r\n aé雪0.", min_size=1, max_size=6).map(str.strip).filter(bool)


@settings(
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(label=TEXT)
def test_labels_and_names_survive_the_trip(make, table, labels_of, label):
    written = {"'=a.png": label, "-x/ b;c,d.png": "z", "=a.png": "z", "@\\e.png": "z"}
    frame = pd.DataFrame({"path": list(written), "label": list(written.values())})
    train, _ = read_data(make(*written), labels=table(csv_bytes(frame)))
    assert labels_of(train) == written


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ([], {"label": ["cat", "=dog"], "age": ["old", None]}),
        (["label", "age"], {"label": ["cat", "=dog"], "age": ["old", None]}),
        (["age"], {"age": ["old", None]}),
        (["suggested_label"], {"label": ["cat", "cat"], "age": ["old", "young"]}),
    ],
)
@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_samples_csv_is_a_label_table(make, table, columns, expected, case):
    rows = [
        ("b.png", "age", None, "unlabeled", "young", 1.0),
        ("b.png", "label", "=dog", "mislabeled", "cat", 0.1),
        ("a.png", "age", "old", "clean", "old", 0.9),
        ("a.png", "label", "cat", "clean", "cat", 0.9),
    ]
    header = ["path", "attribute", "label", "verdict", "suggested_label", "p_clean"]
    samples = table(csv_bytes(pd.DataFrame(rows, columns=list(map(case, header)))))
    train, _ = read_data(make("a.png", "b.png"), labels=samples, label_columns=columns)
    assert list(train.labels.items()) == list(expected.items())


def test_an_exported_table_is_a_label_table(make, table):
    labels = {"+size": ["-1", None, "007"], "label": [None, '="x"', "@b"]}
    paths, groups = ["-a.png", "=b.png", "c.png"], ["=1", "=1", None]
    exported = table(csv_bytes(pd.DataFrame({"path": paths, **labels, "owner": groups})))
    train, _ = read_data(
        make(*paths), labels=exported, label_columns=list(labels), group_column="owner"
    )
    assert (train.paths, train.labels, train.groups) == (paths, labels, groups)
