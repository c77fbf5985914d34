"""The page in headless Chromium, on a run with chosen verdicts."""

from made_up_runs import write_run
from playwright.sync_api import expect

from labelsift.runs.decisions import Decisions


def settle(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    settle(page)


def decided(run, samples):
    stored = Decisions(run / "decisions.sqlite").current().get("label", {})
    return {row: stored[digest] for row, digest in samples["digest"].items() if digest in stored}


def test_images_by_keyboard_and_mouse(page, run, samples, start_server):
    page.goto(start_server(run).url)
    expect(page.locator(".comparison h3 b")).to_have_text(["cat", "dog"])
    press(page, "a", "k", "o", "ArrowRight")  # faster than the server answers
    page.keyboard.press("c")
    page.get_by_placeholder("Type a class").fill("O")
    press(page, "ArrowDown", "Enter")
    singles = {0: "dog", 1: "dog", 2: None, 4: "fox"}
    assert decided(run, samples) == singles
    expect(page.locator(".decided .decision")).to_have_text(
        ["Now dog", "Kept", "Out of set", "Now fox"]
    )

    page.click("[data-row='10']")
    page.click("[data-row='12']", modifiers=["Shift"])
    page.click("[data-row='14'] .mark")
    page.get_by_role("button", name="Accept 4 selected").click()
    settle(page)
    assert decided(run, samples) == singles | {10: "fox", 11: "cat", 12: None, 14: None}
    press(page, "u")
    assert decided(run, samples) == singles
    expect(page.locator(".current")).to_have_attribute("data-row", "10")

    page.select_option("[name=label]", "cat")
    page.select_option("[name=verdict]", "out_of_set")
    settle(page)
    page.reload()
    expect(page.locator(".tile")).to_have_count(2)
    press(page, "Control+a", "k")
    assert decided(run, samples) == singles | {12: "cat", 15: "cat"}

    page.select_option("[name=label]", "")
    page.select_option("[name=verdict]", "")
    press(page, *["ArrowDown"] * 12)
    expect(page.locator(".tile")).to_have_count(114)


def test_a_group_is_decided_in_one_step_without_those_left_out(
    page, run, samples, start_server, tmp_path
):
    samples["cluster"] = samples["label"].map({"cat": 0, "dog": 1, "fox": 2, "": -1})
    samples.loc[[1, 4], ["label", "cluster"]] = "cat", 0
    write_run(run, samples, tmp_path / "images")
    page.goto(start_server(run).url)
    settle(page)
    press(page, "g")
    members = page.locator(".group.current .tile")
    expect(members).to_have_count(40)
    page.get_by_role("button", name="2 not shown").click()
    members.nth(41).locator(".mark").click()
    press(page, "ArrowLeft", "Space", "o")
    left_out = {int(n.get_attribute("data-row")) for n in page.locator(".left-out").all()}
    assert len(left_out) == 2
    assert decided(run, samples) == dict.fromkeys({1, 4, *range(0, 120, 3)} - left_out)
    expect(page.locator(".group.current h2")).to_contain_text("dog")
    press(page, "u")
    assert decided(run, samples) == {}


def test_nothing_is_shown_as_saved_that_is_not(page, run, samples, start_server, tmp_path):
    server = start_server(run)
    page.goto(server.url)
    settle(page)
    write_run(run, samples[::-1], tmp_path / "images")
    press(page, "o")
    expect(page.get_by_role("alert")).to_contain_text("earlier results")
    assert (server.interrupt(), server.process.returncode) == ("", 0)
    press(page, "o")
    expect(page.get_by_role("alert")).to_contain_text("does not answer")
    expect(page.locator(".decided")).to_have_count(0)
    assert decided(run, samples) == {}
