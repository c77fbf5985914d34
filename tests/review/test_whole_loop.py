"""Fit, review in headless Chromium, fit again and export, with markup in every name."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

import labelsift

pytestmark = pytest.mark.slow

ATTRIBUTE = "<u>kind</u></script>"
RED, GREEN, BLUE = "<u>red</u>", "\"'><img src=x onerror=alert(1)>", "{{ 7 * 7 }} &amp; </style>"
WRONG = 4  # the first red pictures are labelled green


def path_of(number):
    return f"<u>{number}&lt;.png"


def write_pictures(folder):
    folder.mkdir()
    random = np.random.default_rng(0)
    for number in range(90):
        pixels = random.integers(0, 90, (16, 16, 3), np.uint8)
        pixels[..., number // 30] += 150
        Image.fromarray(pixels).save(folder / path_of(number))
    labels = [GREEN] * WRONG + [RED] * (30 - WRONG) + [GREEN] * 30 + [BLUE] * 30
    return pd.DataFrame({"path": map(path_of, range(90)), ATTRIBUTE: labels})


def test_decide_reload_restart_fit_again_and_export(page, start_server, tmp_path):
    images, table, run = tmp_path / "images", tmp_path / "labels.csv", tmp_path / "run"
    write_pictures(images).to_csv(table, index=False)

    def fit():
        labelsift.fit(images, run, labels=table, backbone="pixels")

    def tile(number):
        return page.get_by_title(path_of(number), exact=True)

    def choose(number):
        tile(number).click()
        expect(tile(number)).to_contain_class("current")
        expect(page.locator("body")).to_have_attribute("aria-busy", "false")

    def expect_decisions():
        for number, text in enumerate([f"Now {RED}", "Kept", "Out of set", f"Now {BLUE}"]):
            expect(tile(number).locator(".decision")).to_have_text(text)
        expect(page.locator("u, img[src=x]")).to_have_count(0)

    fit()
    page.goto((run / "report.html").as_uri())
    expect(tile(0)).to_contain_text(GREEN)
    expect(tile(0)).to_contain_text(f"→ {RED}")
    expect(page.locator(".rows")).to_contain_text(BLUE)
    expect(page.locator("u, img[src=x]")).to_have_count(0)

    server = start_server(run)
    page.goto(server.url)
    choose(0)
    expect(page.locator(".comparison h3 b")).to_have_text([GREEN, RED])
    expect(page.locator(".subject img")).to_have_js_property("naturalWidth", 16)
    page.keyboard.press("a")
    choose(1)
    page.get_by_role("button", name=f"Keep {GREEN}").click()
    choose(2)
    page.keyboard.press("o")
    choose(3)
    page.get_by_role("button", name="Other class").click()
    page.get_by_role("listbox").get_by_text(BLUE).click()
    expect_decisions()

    page.select_option("[name=status]", "decided")
    expect(page.locator(".tile")).to_have_count(WRONG)
    page.reload()
    expect_decisions()

    server.interrupt()
    start_server(run, server.port)
    page.reload()
    expect_decisions()

    fit()
    page.reload()
    expect_decisions()
    expect(tile(1)).to_contain_text("clean")

    labelsift.load(run).export(tmp_path / "cleaned.csv", format="csv")
    cleaned = pd.read_csv(tmp_path / "cleaned.csv", index_col="path")[ATTRIBUTE]
    assert [cleaned.get(path_of(number)) for number in range(WRONG)] == [RED, GREEN, None, BLUE]

    choose(2)
    page.keyboard.press("x")
    expect(tile(2).locator(".decision")).to_have_text("")
    labelsift.load(run).export(tmp_path / "again.csv", format="csv", only_reviewed=True)
    assert pd.read_csv(tmp_path / "again.csv", index_col="path")[ATTRIBUTE][path_of(2)] == GREEN
