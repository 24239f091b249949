import json
import re
import subprocess
import sys
from contextlib import contextmanager

import polars as pl
from PIL import Image
from playwright.sync_api import expect

import mmaudit
from mmaudit.runs.decisions import DECISIONS, read_decisions


@contextmanager
def review_command(*arguments):
    command = [sys.executable, "-m", "mmaudit", "review", *map(str, arguments), "--no-browser"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--json"], **pipes) as process:
        try:
            said = (re.search(r"http://127\.0\.0\.1:\S+", line) for line in process.stderr)
            yield process, next(filter(None, said))[0]
        finally:
            process.kill()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    page.wait_for_selector("main:not([aria-busy=true])")


def visit(page, url):
    page.goto(url)
    page.wait_for_selector("figure")
    press(page)


def go_to(page, number):
    press(page, "g", *str(number), "Enter")


def write(page, *fields):
    press(page, "e")
    for field in fields:
        page.keyboard.insert_text(field)
        press(page, "Enter")


def shown_colours(page):
    """As a reviewer sees them: from the pixels on the page."""
    expect(page.locator("figure img")).to_have_count(2)
    pixels = page.evaluate("""() => [...document.images].map((image) => {
        const canvas = new OffscreenCanvas(1, 1).getContext("2d");
        canvas.drawImage(image, 0, 0);
        return [...canvas.getImageData(0, 0, 1, 1).data];
    })""")
    return [colour_name(pixel) for pixel in pixels]


def colour_name(pixel):
    names = {(1, 0, 0): "Red", (0, 1, 0): "Green", (0, 0, 1): "Blue", (1, 1, 0): "Yellow"}
    return names[tuple(int(value > 127) for value in pixel[:3])]


def test_from_mined_pairs_through_review_and_a_kill_to_a_score(mined, page, cli, tmp_path):
    with review_command(mined.run) as (_, url):
        visit(page, url)
        for _ in range(2):
            write(page, "Which colour is it?", *shown_colours(page))
            press(page, "6", "Enter")
        press(page, "r")
    press(page, "a")
    expect(page.locator("#status")).to_contain_text("Not saved. mmaudit review has stopped")

    mined.mine()
    with review_command(mined.run) as (process, url):
        visit(page, url)
        expect(page.locator("#tally")).to_have_text("2 accepted · 1 rejected · 3 left")
        expect(page.locator("#position")).to_have_value("4")
        write(page, "Which colour is it?", *reversed(shown_colours(page)))
        press(page, "6", "s", "a")
        page.keyboard.press("Q")
        expect(page.locator("main")).to_contain_text("mmaudit build-mmvp")
        summary = json.loads(process.communicate(timeout=20)[0])
    assert (summary["accepted"], summary["rejected"], process.returncode) == (3, 1, 0)

    built = tmp_path / "benchmark"
    assert cli.json("build-mmvp", mined.run, "-o", built)["patterns"] == {"colour": 3}
    seen = []
    for index in range(1, 7):
        with Image.open(built / "MMVP Images" / f"{index}.jpg") as image:
            seen.append(colour_name(image.getpixel((0, 0))))
    for replies, accuracy in ((seen, 1), ([*seen[:5], seen[4]], 2 / 3)):
        answers = pl.DataFrame({"question_id": range(1, 7), "response": replies})
        answers.write_ndjson(tmp_path / "answers.jsonl")
        scores = cli.json("score", "mmvp", built / "Questions.csv", tmp_path / "answers.jsonl")
        assert scores["pair_accuracy"] == accuracy


def test_drafts_mistakes_and_undoing(mined, page, serve):
    visit(page, serve(mined.run, annotations=mined.annotate()).url)
    number = 1 + mined.pairs.index(("a.jpg", "c.jpg"))
    go_to(page, number)
    text, status = page.locator("#text"), page.locator("#status")
    expect(text).to_have_value("Is there a kite in the image?")
    press(page, "d")
    expect(text).to_have_value("How many dogs are in the image?")

    page.fill("#right", "1")
    press(page, "Escape", "a")
    expect(status).to_have_text("Not saved. Give the two images different answers.")
    assert not (mined.run / DECISIONS).exists()
    page.fill("#right", "Two")
    press(page, "Escape")
    go_to(page, number % 6 + 1)
    go_to(page, number)
    press(page, "a", "r", "u", "u")
    assert read_decisions("pair", mined.run).sha256 is None
    expect(page.locator("#right")).to_have_value("Two")

    press(page, "a")
    go_to(page, number)
    press(page, "r")
    visit(page, page.url)
    press(page, "f", "f", "f")
    expect(page.locator("#position")).to_have_value(str(number))
    press(page, "a")
    (decision,) = (d for d in read_decisions("pair", mined.run).latest.values() if d.verdict)
    assert (decision.verdict, decision.question.options) == ("accept", ("1", "Two"))
    assert decision.question.pattern == "count"


def test_hostile_text_stays_text_and_a_rejected_flag_restores_its_sentence(
    mined, page, serve, hostile, tmp_path
):
    name = mined.names[3]
    answers = [f"🙂 A dog runs. A kite flies {hostile}.", "A dog sits. A fork is here."]
    rows = [{"image": name, "question": hostile, "answer": answer} for answer in answers]
    data, run = tmp_path / "chat.jsonl", tmp_path / "<b>run"
    pl.DataFrame(rows).write_ndjson(data)
    annotations = {name: ["dog"], "other.jpg": ["kite", "fork"]}

    def clean():
        options = {"annotations": annotations, "images": mined.photos, "output": run}
        return pl.read_ndjson(mmaudit.clean_instructions(data, **options).cleaned)["answer"]

    assert clean().to_list() == ["🙂 A dog runs.", "A dog sits."]
    visit(page, serve(run).url)
    expect(page.locator("img")).to_have_count(1)
    assert page.locator("#passages p").all_inner_texts() == [hostile, answers[0]]
    assert (page.inner_text("mark"), page.inner_text("figcaption")) == ("kite", name)
    assert page.inner_text("#run") == "<b>run"
    assert page.evaluate("window.hacked") is None
    press(page, "r", "a")
    expect(page.locator("#status")).to_contain_text("All are decided")
    assert clean().to_list() == [answers[0], "A dog sits."]

    visit(page, serve(run).url)
    expect(page.locator("#verdict")).to_have_text("Rejected")
    press(page, "v", "f", "Enter")
    expect(page.locator("mark")).to_have_text("fork")
    press(page, "ArrowLeft")
    expect(page.locator("#status")).to_have_text("This is the first.")
