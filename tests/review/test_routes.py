import io
import json
import re
import shutil
import socket

import pandas as pd
import pytest
from made_up_runs import samples_of, write_images, write_run
from PIL import Image

from labelsift.errors import LabelsiftError
from labelsift.review import serve
from labelsift.review.app import create_app
from labelsift.runs.decisions import Decision, Decisions


class Page:
    """Asks as the page's script does."""

    def __init__(self, run, images=None):
        self.client = create_app(run, images).test_client()
        self.reload()

    def reload(self):
        setup = json.loads(re.search(r'json">(.*?)</script>', self.client.get("/").text)[1])
        self.edition = setup["edition"]
        self.headers = {
            "Origin": "http://localhost",
            "X-Labelsift-Token": setup["token"],
            "X-Labelsift-Edition": self.edition,
        }

    def get(self, route, **query):
        query = {"attribute": "label"} | query
        return self.client.get(f"/api/{route}", query_string=query, headers=self.headers).json

    def rows(self, **query):
        return [entry["row"] for entry in self.get("samples", **query)["entries"]]

    def decide(self, rows, choice, **more):
        step = {"attribute": "label", "rows": rows, "choice": choice} | more
        return self.client.post("/api/decide", json=step, headers=self.headers)

    def undo(self):
        return self.client.post("/api/undo?attribute=label", headers=self.headers)

    def image(self, row):
        return self.client.get(f"/images/{self.edition}/{row}")


def on_disk(run):
    return Decisions(run / "decisions.sqlite").current()


def test_each_choice_stores_the_true_class(run, samples):
    page = Page(run)
    page.decide([0, 12, 30, 119], "accept")
    page.decide([1, 118], "keep")
    page.decide([2], "class", name="dog")
    page.decide([3], "out_of_set")
    expected = {0: "dog", 12: None, 30: "cat", 119: "fox", 1: "dog", 2: "dog", 3: None}
    assert on_disk(run) == {"label": {samples["digest"][r]: name for r, name in expected.items()}}
    restarted = Page(run).get("samples", status="decided")
    assert restarted["decisions"] == {str(row): name for row, name in expected.items()}
    assert restarted["progress"] == {"decided": 7, "flags": 18, "flags_decided": 5}


def test_undo_brings_back_the_earlier_decision(run):
    Page(run).decide([0], "keep")
    Page(run).decide([0, 1], "out_of_set")
    page = Page(run)
    undone = page.undo().json
    assert (undone["rows"], undone["decisions"]) == ([0, 1], {"0": "cat"})
    assert page.undo().json["rows"] == [0]
    assert page.undo().json["rows"] == []


def test_filters_and_pages_skip_nothing_while_deciding(run):
    page = Page(run)
    assert page.rows(label="dog", verdict="flagged") == [1, 4, 7, 10, 13, 16]
    assert page.rows(verdict="unlabeled") == [118, 119]
    assert page.rows(label="no such class") == []
    first = page.rows()
    page.decide(first[:10], "keep")
    assert first + page.rows(after=first[-1]) == list(range(120))
    assert page.rows()[0] == 10 and page.rows(status="all")[0] == 0


def test_groups_come_by_rank_with_all_their_undecided_members(run):
    page = Page(run)
    page.decide([3], "keep")
    listed = page.get("groups")
    first = listed["entries"][0]
    assert listed["total"] == 12
    assert sorted(first["rows"]) == [0, *range(6, 30, 3)]
    assert (first["label"], first["flagged"], first["suggestion"]) == ("cat", 5, "cat")
    assert [group["rank"] for group in page.get("groups", after=9)["entries"]] == [10, 11]
    assert page.get("groups", verdict="out_of_set")["entries"][0]["suggestion"] is None


def test_typical_images_are_clean_and_not_overruled(run):
    page = Page(run)
    page.decide([117], "out_of_set")
    assert page.get("classes")["classes"][0] == {"name": "cat", "typical": [*range(114, 90, -3)]}


def test_a_decision_covers_copies_but_not_other_attributes(tmp_path):
    both = pd.concat([samples_of(), samples_of(classes=["no", "yes"], attribute="kids")])
    both = write_images(tmp_path / "images", both.replace({"path": {"1.png": "0.png"}}))
    page = Page(write_run(tmp_path / "run", both, tmp_path / "images"))
    assert page.decide([0], "out_of_set").json["rows"] == [0, 1]
    assert page.rows(attribute="kids")[0] == 120
    assert page.decide([120], "keep").status_code == 400


def test_outside_decisions_show_unless_their_class_is_gone(run, samples):
    page = Page(run)
    step = [Decision("label", samples["digest"][r], "", c) for r, c in enumerate(["elk", "fox"])]
    Decisions(run / "decisions.sqlite").add([*step, Decision("label", "gone", "", "fox")])
    assert page.get("samples", status="decided")["decisions"] == {"1": "fox"}
    assert page.rows()[:2] == [0, 2]


def test_a_page_from_before_a_new_fit_decides_nothing(run, samples, tmp_path):
    page = Page(run)
    write_run(run, samples[::-1], tmp_path / "images")
    assert page.decide([0], "out_of_set").status_code == 409
    assert page.image(0).status_code == 404
    assert on_disk(run) == {}
    page.reload()
    page.decide([0], "out_of_set")
    assert on_disk(run) == {"label": {samples["digest"][119]: None}}


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://localhost:1"},
        {"Origin": "null"},
        {"X-Labelsift-Token": ""},
        {"X-Labelsift-Token": "é"},
        {"Host": "other.test", "Origin": "http://other.test"},
    ],
)
def test_only_its_own_page_changes_anything(run, headers):
    page = Page(run)
    page.decide([0], "keep")
    before = on_disk(run)
    page.headers |= headers
    assert {page.decide([1], "keep").status_code, page.undo().status_code} <= {400, 403}
    assert on_disk(run) == before


def test_another_host_name_is_not_given_the_token(run):
    assert Page(run).client.get("/", headers={"Host": "other.test"}).status_code == 400


@pytest.mark.parametrize(
    ("rows", "choice", "more"),
    [
        ([], "keep", {}),
        ([-1], "keep", {}),
        ([0, 120], "keep", {}),
        ([10**30], "keep", {}),
        ([119], "keep", {}),
        ([0], "burn", {}),
        ([0], "class", {"name": "elk"}),
        ([0], "keep", {"attribute": "size"}),
    ],
)
def test_a_malformed_step_is_refused_whole(run, rows, choice, more):
    response = Page(run).decide(rows, choice, **more)
    assert response.status_code == 400 and response.json["error"]
    assert on_disk(run) == {}


def test_a_step_that_cannot_be_saved_is_not_confirmed(run):
    page = Page(run)
    (run / "decisions.sqlite-journal").mkdir()  # stops SQLite, also where tests run as root
    response = page.decide([0], "keep")
    assert response.status_code == 503 and "decisions.sqlite" in response.json["error"]
    (run / "decisions.sqlite-journal").rmdir()
    assert page.rows()[0] == 0


def test_only_the_images_that_were_fitted_are_served(run, tmp_path):
    moved = (tmp_path / "images").rename(tmp_path / "moved")
    with pytest.raises(LabelsiftError, match="--images"):
        Page(run)
    page = Page(run, moved)
    assert Image.open(io.BytesIO(page.image(0).data)).size == (16, 16)
    (moved / "1.png").unlink()
    shutil.copy(moved / "0.png", moved / "2.png")
    for row in 1, 2, 120, -1, "0.png", "../../run/run.json":
        assert page.image(row).status_code == 404


def test_a_taken_port_is_explained(run):
    taken = socket.create_server(("127.0.0.1", 0))
    with taken, pytest.raises(LabelsiftError, match="--port"):
        serve(run, None, taken.getsockname()[1], open_browser=False)
