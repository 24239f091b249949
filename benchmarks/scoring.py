"""The scorers on published answers, beside MMStar's own rule, and their speed.

python -m benchmarks.scoring ../shared/data
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import time_mmaudit

MANY = 1_000_000


def mmstar_accepts(reply, gold):
    """The published rule: the gold letter comes first, or after one of three openings."""
    openings = ("", "(", "option ", "the answer is ")
    return reply.lower().strip().startswith(tuple(start + gold.lower() for start in openings))


def write_many(folder):
    with (folder / "q.jsonl").open("w") as questions, (folder / "a.jsonl").open("w") as answers:
        for n in range(MANY):
            text, label = f"Is there a thing{n % 80} in the image?", ("yes", "no")[n % 2]
            row = {"question_id": n, "image": f"{n // 6}.jpg", "text": text, "label": label}
            print(json.dumps(row), file=questions)
            reply = ("Yes, there is.", "No.", f"There is no thing{n % 80}.")[n % 3]
            print(json.dumps({"question_id": n, "prompt": text, "text": reply}), file=answers)
    return folder / "q.jsonl", folder / "a.jsonl"


def main(data):
    timing = time_mmaudit(
        "score", "pope", data / "pope/initial-commit", data / "pope/answers/llava-v1.5-13b.jsonl"
    )
    splits = json.loads(timing.stdout)["splits"]
    print("POPE, LLaVA-1.5-13B:", {name: round(s["f1"], 4) for name, s in splits.items()}, timing)
    with tempfile.TemporaryDirectory() as folder:
        print(f"{MANY:,} answers:", time_mmaudit("score", "pope", *write_many(Path(folder))))

    # Imported after the timings, which would inherit this process's memory.
    import mmaudit

    for path in [*data.glob("mmstar/*.xlsx"), *sorted(data.glob("mmstar/paired/*"))]:
        rows = mmaudit.score_choices(path).answers
        theirs = [mmstar_accepts(*cells) for cells in rows.select("reply", "gold").iter_rows()]
        ours = rows["correct"].to_list()
        print(
            f"{path.name}: {sum(ours) / len(ours):.2%}, {rows['parsed'].null_count()} unparsed; "
            f"MMStar's rule {sum(theirs) / len(ours):.2%}; "
            f"right only here {sum(a and not b for a, b in zip(ours, theirs, strict=True))}, "
            f"only there {sum(b and not a for a, b in zip(ours, theirs, strict=True))}"
        )
    for path in sorted(data.glob("mmvp/answers_*")):
        print(path.name, mmaudit.score_mmvp(data / "mmvp/Questions.csv", path).describe(), sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
