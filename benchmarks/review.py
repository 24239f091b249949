"""How quick the review page is with 100,000 findings, half of them already decided.

python -m benchmarks.review FOLDER

The first call makes the runs in FOLDER, and later ones reuse them. It needs Chromium.
"""

import json
import re
import shutil
import statistics
import subprocess
import sys
import time
from importlib.resources import files
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import mmaudit
from mmaudit.demonstration import SMALL_CLIP_MODEL, SMALL_SSL_MODEL
from mmaudit.reviewing.kinds import open_findings
from mmaudit.runs.decisions import Decision, save_decisions

IMAGES, FLAGS, KEYS = 448, 100_000, 40  # 448 images make 100,128 pairs

# From the key to the next finding's images being on the page.
TIME_A_KEY = """async () => {
    const before = document.querySelector("figure"), start = performance.now();
    document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "a", bubbles: true}));
    do await new Promise(requestAnimationFrame);
    while (before.isConnected || document.querySelector(".blank"));
    return performance.now() - start;
}"""


def make_runs(folder):
    photos = folder / "photos"
    photos.mkdir(parents=True, exist_ok=True)
    photo = Image.open(files("skimage") / "data" / "coffee.png").resize((640, 480))
    for n in range(IMAGES):
        photo.rotate(n * 360 / IMAGES).save(photos / f"p{n}.jpg")
    models = {"clip_model": SMALL_CLIP_MODEL, "ssl_model": SMALL_SSL_MODEL, "precision": "fp32"}
    mmaudit.mine_blind_pairs(
        photos, output=folder / "pairs", store=folder / "store", clip_min=-1, ssl_max=1, **models
    )
    answer = "The cup is full, and it stands on a saucer. " * 10 + "A kite flies over lane {}."
    rows = [
        {"image": f"p{n % IMAGES}.jpg", "question": "Describe it.", "answer": answer.format(n)}
        for n in range(FLAGS)
    ]
    (data := folder / "rows.json").write_text(json.dumps(rows))
    annotations = {f"p{n}.jpg": ["cup"] for n in range(IMAGES)} | {"other.jpg": ["kite"]}
    mmaudit.clean_instructions(
        data, annotations=annotations, images=photos, detector="none", output=folder / "flags"
    )


def measure(browser, run):
    shutil.rmtree(run / "review", ignore_errors=True)
    findings = open_findings(run, None, None)
    half = findings.table.head(findings.table.height // 2).iter_rows(named=True)
    save_decisions(run, [Decision.now(findings.kind, "reject", finding) for finding in half])

    page, start = browser.new_page(), time.perf_counter()
    command = [sys.executable, "-m", "mmaudit", "review", run, "--no-browser"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            page.goto(re.search(r"http\S+", server.stderr.readline())[0])
            page.wait_for_selector("figure img")
            opening = time.perf_counter() - start
            delays = []
            for _ in range(KEYS):
                page.wait_for_timeout(150)
                delays.append(page.evaluate(TIME_A_KEY))
        finally:
            server.terminate()
    print(
        f"{findings.table.height:,} {findings.kind}s: first image after {opening:.1f} s; from a "
        f"key to the next images, median {statistics.median(delays):.0f} ms and at most "
        f"{max(delays):.0f} ms"
    )


def main(folder):
    if not (folder / "flags").exists():
        make_runs(folder)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name in ("pairs", "flags"):
            measure(browser, folder / name)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
