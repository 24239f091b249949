"""How often the mention finder's flags are false, beside the published word list's.

    python -m benchmarks.mention_accuracy DATA          # the figures in docs/mentions.md
    python -m benchmarks.mention_accuracy DATA --draw 7 # a new sample to label, with this seed

DATA is the reference data folder (see docs/development.md). The rules were developed on the
captions of even image ids, so samples come from the odd ones. mention_labels.tsv holds them, with
model-labelled answers to: does the text claim that such an object is in the picture? Only the last
sample counts. Earlier ones have since shaped the rules, and their flags are not drawn again.
"""

import argparse
import json
import re
from pathlib import Path

import polars as pl

from mmaudit import score_chair
from mmaudit.intervals import ratio_interval
from mmaudit.sources.annotations import read_annotations
from mmaudit.sources.records import read_rows

LABELS = Path(__file__).with_name("mention_labels.tsv")
SAMPLE = {"word list": 500, "finder only": 50}
KEY = ["file", "line", "start", "end"]
IS_FLAG = pl.col("claim") & ~pl.col("present")


def flags_of_both(data, captions, annotations):
    """The word list's flags and the finder's, each with whether the other has it too."""
    listed, found = (
        score_chair(captions, annotations=annotations, synonyms=synonyms)
        .mentions.filter(IS_FLAG)
        .select(pl.col("row").cast(pl.Int64), "start", "end", "category")
        for synonyms in (data / "coco-objects/synonyms.txt", None)
    )
    return _marked(listed, found), _marked(found, listed)


def _marked(spans, others):
    overlaps = (pl.col("start") < pl.col("end_right")) & (pl.col("start_right") < pl.col("end"))
    both = spans.join(others, on="row").filter(overlaps).select("row", "start", shared=True)
    marked = spans.join(both.unique(), on=["row", "start"], how="left", maintain_order="left")
    return marked.with_columns(pl.col("shared").fill_null(False))


def held_out_flags(data):
    captions = pl.DataFrame(
        {"file": path.stem, "line": line, "image_id": row["image_id"], "text": row["text"]}
        for path in sorted((data / "captions").glob("*.json"))
        for line, row in enumerate(read_rows(path))
        if row["image_id"] % 2
    )
    annotations = read_annotations(data / "coco-objects/objects.json")
    return [
        flags.hstack(captions[flags["row"]])
        for flags in flags_of_both(data, captions.to_dicts(), annotations)
    ]


def draw(data, seed):
    """Print flags to label, shuffled, with nothing that tells what the finder decided."""
    listed, found = held_out_flags(data)
    pools = {"word list": listed, "finder only": found.filter(~pl.col("shared"))}
    seen = pl.read_csv(LABELS, separator="\t")
    sample = pl.concat(
        pool.join(seen, on=KEY, how="anti", maintain_order="left")
        .sample(SAMPLE[name], seed=seed)
        .with_columns(pool=pl.lit(name))
        for name, pool in pools.items()
    ).sample(fraction=1, shuffle=True, seed=seed)
    for n, (text, start, end, category) in enumerate(
        sample["text", "start", "end", "category"].rows()
    ):
        before = re.split(r"(?<=[.!?])\s|\n", text[:start])[-1]
        after = re.split(r"(?<=[.!?])\s|\n", text[end:])[0]
        print(f"{n}\t{category}\t{before}[{text[start:end]}]{after}")
    return sample.select("pool", "file", "line", "start", "end", "category")


def show(name, table, expression):
    low, high = ratio_interval(table, expression, cluster="image_id")
    hits = table.select(expression.sum()).item()
    print(f"{name}: {hits} of {table.height}, {hits / table.height:.1%} ({low:.1%} to {high:.1%})")
    return hits / table.height


def labelled_sample(data):
    listed, found = held_out_flags(data)
    labels = pl.read_csv(LABELS, separator="\t").filter(pl.col("sample") == pl.max("sample"))
    sample = labels.filter(pool="word list").join(listed, on=KEY)
    assert sample.height == SAMPLE["word list"]
    print(f"Held out: {listed.height:,} flags by the word list, {found.height:,} by the finder")
    show("Word-list flags that are false", sample, ~pl.col("claim"))
    false = show("Of those the finder keeps, false", sample.filter("shared"), ~pl.col("claim"))
    show("Real claims that the finder keeps", sample.filter("claim"), pl.col("shared"))
    own = labels.filter(pool="finder only").join(found, on=KEY)
    own_false = show("Flags by the finder alone that are false", own, ~pl.col("claim"))
    share = found["shared"].mean()
    print(f"All the finder's flags, weighted: {share * false + (1 - share) * own_false:.1%} false")


def human_hat(data):
    """People marked the hallucinated words, whether or not they name a COCO object."""
    rows = json.loads((data / "human-hat/hat-trainval.json").read_text())
    captions, marks = [], []
    for row, entry in enumerate(rows):
        captions.append(
            {"image": entry["image_path"], "caption": " ".join(w for w, _ in entry["grounding"])}
        )
        at = 0
        for word, is_marked in entry["grounding"]:
            marks += [(row, at, at + len(word))] * is_marked
            at += len(word) + 1
    marks = pl.DataFrame(marks, ["row", "start", "end"], orient="row")
    faulty = {row for row, entry in enumerate(rows) if entry["contains_hallucination"]}
    annotations = read_annotations(data / "coco-objects/objects.json")
    print(f"HAT: {len(rows)} captions, {len(faulty)} with a hallucination, {marks.height} words")
    for name, flags in zip(
        ("Word list", "Finder"), flags_of_both(data, captions, annotations), strict=True
    ):
        right = _marked(flags.drop("shared"), marks)["shared"]
        flagged = set(flags["row"])
        print(
            f"{name}: flags on a marked word {right.sum()} of {len(right)} ({right.mean():.1%}); "
            f"marked words flagged {_marked(marks, flags)['shared'].mean():.1%}; "
            f"captions: precision {len(flagged & faulty)} of {len(flagged)} "
            f"({len(flagged & faulty) / len(flagged):.1%}), "
            f"recall {len(flagged & faulty) / len(faulty):.1%}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--draw", type=int, metavar="SEED")
    arguments = parser.parse_args()
    if arguments.draw is None:
        labelled_sample(arguments.data)
        human_hat(arguments.data)
    else:
        draw(arguments.data, arguments.draw).write_csv("sample.tsv", separator="\t")
