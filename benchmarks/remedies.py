"""Time the action tokenizer against OpenVLA's formulas, and the commands that rewrite rows.

python -m benchmarks.remedies DATA_DIR
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import mmaudit
from mmaudit.sources.annotations import read_annotations
from mmaudit.sources.records import read_rows


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def best_of_three(function, *arguments, **options):
    return min((timed(function, *arguments, **options) for _ in range(3)), key=lambda run: run[1])


def openvla_tokens(actions):
    low, high = np.quantile(actions, 0.01, axis=0), np.quantile(actions, 0.99, axis=0)
    scaled = 2 * (actions - low) / (high - low + 1e-8) - 1
    scaled[:, 6] = actions[:, 6]
    return 32000 - np.digitize(scaled.clip(-1, 1), np.linspace(-1, 1, 256))


def time_actions(steps):
    actions, tokenize = np.random.default_rng(0).normal(size=(steps, 7)), mmaudit.tokenize_actions
    theirs, their_time = best_of_three(openvla_tokens, actions)
    ours, our_time = best_of_three(tokenize, actions, scheme="openvla")
    assert (ours.tokens == theirs).all()
    print(f"{steps:,} steps: {our_time:.4f} s with the audit; plain numpy {their_time:.4f} s")


def time_rows(data, output):
    answers = list(read_rows(data / "captions" / "Instruction1_llava.json")) * 10
    labels = read_annotations(data / "coco-objects" / "objects.json")
    for function in (mmaudit.build_preferences, mmaudit.select_counterexamples):
        _, seconds = timed(function, answers, annotations=labels, output=output / function.__name__)
        print(f"{function.__name__}: {len(answers):,} rows in {seconds:.1f} s")

    folder = data / "tiny-coco" / "annotations"
    captions = list(read_rows(folder / "captions_val2017.json", within=["annotations"])) * 400
    options = {"annotations": read_annotations(folder / "instances_val2017.json")}
    source = captions
    for mode, style in (("attach", "kosmos-2"), ("convert", "shikra"), ("audit", None)):
        options |= {"mode": mode, "style": style, "output": output / mode}
        result, seconds = timed(mmaudit.ground, source, **options)
        print(f"ground --mode {mode}: {len(captions):,} rows in {seconds:.1f} s", result.outcomes)
        source = next(result.run.glob("grounded.*"), None)


if __name__ == "__main__":
    for steps in (1_000, 100_000, 5_000_000):
        time_actions(steps)
    with tempfile.TemporaryDirectory() as scratch:
        time_rows(Path(sys.argv[1]), Path(scratch))
