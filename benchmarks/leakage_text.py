"""Text leakage beside datasketch's MinHash LSH, as whole processes on the same files.

    pip install datasketch
    python -m benchmarks.leakage_text FOLDER [TRAINING_ROWS]

The questions are made up from a vocabulary with Zipf's frequencies, and a third of each side is
templates. A fifth of the other benchmark questions are planted, by turns in each of `VARIANTS`.
"""

import json
import re
import sys
from collections import Counter
from itertools import islice
from pathlib import Path

from benchmarks.timing import time_mmaudit, time_python

QUESTIONS = 10_000
STARTS = ("What is the", "Which of the", "How does the", "Why is the", "Where was the")
LINKS = ("of the", "in the", "with a", "and", "for", "", "", "")
TEMPLATES = ("Is there a {} in the image?", "What color is the {}?", "How many {} are visible?")
THINGS = ("dog", "car", "umbrella", "pizza", "kite", "lamp", "fence", "guitar", "towel", "barn")


def _with_word(question, change):
    words = question.split()
    longest = max(range(len(words)), key=lambda n: len(words[n]))
    return " ".join([*words[:longest], *change(words[longest]), *words[longest + 1 :]])


VARIANTS = {
    "exact": lambda question: question,
    "restyled": lambda question: question.upper().replace("?", " ?"),
    "prompted": lambda q: f"<image>\n{q}\nAnswer the question using a single word or phrase.",
    "misspelt": lambda question: _with_word(question, lambda word: [word[:2] + word[3:]]),
    "shortened": lambda question: _with_word(question, lambda word: []),
    "lengthened": lambda question: f"Look closely. {question}",
}


def made_up(count, seed):
    import numpy as np

    syllables = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]
    spelt = np.random.default_rng(0).choice(syllables, (30_000, 4))
    vocabulary = ["".join(word[: 3 + n % 2]) for n, word in enumerate(spelt)]
    often = 1 / np.arange(20, 20 + len(vocabulary))
    rng = np.random.default_rng(seed)
    for start in range(0, count, 10_000):
        drawn = rng.choice(len(vocabulary), (min(10_000, count - start), 11), p=often / often.sum())
        for n, (numbers, pick) in enumerate(
            zip(drawn.tolist(), rng.integers(0, 2**30, len(drawn)).tolist(), strict=True)
        ):
            if n % 3 == 0:
                answer = (("yes", "no"), ("red", "white"), ("2", "3"))[pick % 3][pick // 30 % 2]
                yield TEMPLATES[pick % 3].format(THINGS[pick // 3 % 10]), answer
            else:
                body = (f"{vocabulary[k]} {LINKS[(k + pick) % 8]}" for k in numbers[: 5 + pick % 5])
                words = f"{STARTS[pick // 5 % 5]} {' '.join(body)} {vocabulary[numbers[9]]}?"
                yield " ".join(words.split()), vocabulary[numbers[10]]


def write_files(folder, rows):
    questions = list(made_up(QUESTIONS, 1))
    copied = [n for n in range(QUESTIONS) if n % 3][::5]
    planted = {n: list(VARIANTS)[k % len(VARIANTS)] for k, n in enumerate(copied)}
    places = {k * (rows // len(copied)): n for k, n in enumerate(copied)}

    def train():
        for row, (question, answer) in enumerate(made_up(rows, 2)):
            if (n := places.get(row)) is not None:
                question, answer = VARIANTS[planted[n]](questions[n][0]), questions[n][1]
            yield question, answer

    folder.mkdir(parents=True, exist_ok=True)
    for name, pairs in (("benchmark", questions), ("train", train())):
        with (folder / f"{name}.jsonl").open("w") as file:
            for n, (question, answer) in enumerate(pairs):
                print(json.dumps({"id": n, "question": question, "answer": answer}), file=file)
    (folder / "planted.json").write_text(json.dumps(planted))


def minhash(folder):
    """Index the small side and stream the large, which is the peer's fastest use."""
    from datasketch import MinHash, MinHashLSH

    def hashed(name):
        with (folder / f"{name}.jsonl").open() as file:
            while rows := [json.loads(line) for line in islice(file, 10_000)]:
                texts = (f"{row['question']} {row['answer']}".lower() for row in rows)
                words = [{word.encode() for word in re.findall(r"\w+", text)} for text in texts]
                yield from zip(rows, MinHash.bulk(words, num_perm=128), strict=True)

    index, found = MinHashLSH(threshold=0.7, num_perm=128), set()
    for row, signature in hashed("benchmark"):
        index.insert(row["id"], signature)
    for _, signature in hashed("train"):
        found.update(index.query(signature))
    print(json.dumps(sorted(found)))


def main(folder, rows):
    if not (folder / "planted.json").exists():
        time_python("-m", "benchmarks.leakage_text", "write", folder, rows)
    planted = json.loads((folder / "planted.json").read_text())
    files = folder / "benchmark.jsonl", "--against", folder / "train.jsonl"
    ours = time_mmaudit("check-leakage", *files, "-o", folder / "run")
    theirs = time_python("-m", "benchmarks.leakage_text", "minhash", folder)
    import polars as pl

    for name, timing, found in (
        ("mmaudit", ours, set(pl.read_parquet(folder / "run/leaks.parquet")["id"])),
        ("datasketch", theirs, set(map(str, json.loads(theirs.stdout)))),
    ):
        right = Counter(planted[n] for n in found if n in planted)
        print(f"{name}: {timing}; {right.total()} of {len(planted)} copies {dict(right)}")
        print(f"  {len(found) - right.total()} other questions accused")
    print(f"{theirs.seconds / ours.seconds:.1f} times as fast")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["write", folder, rows]:
            write_files(Path(folder), int(rows))
        case ["minhash", folder]:
            minhash(Path(folder))
        case [folder, *rows]:
            main(Path(folder), int(rows[0]) if rows else 1_000_000)
