"""How often the answer parser reads a reply as its writer meant it.

python -m benchmarks.reply_accuracy
"""

import tomllib
from pathlib import Path

from mmaudit.benchmarks.parsing import parse_choice, parse_yes_no
from mmaudit.sources.options import LETTERS

BATCHES = tomllib.loads(Path(__file__).with_name("replies.toml").read_text("utf-8"))


def reading(reply, question, options):
    if not options:
        return {True: "yes", False: "no", None: "none"}[parse_yes_no(reply, question)]
    chosen = parse_choice(reply, options, question)
    return "none" if chosen is None else LETTERS[chosen]


def readings(batch):
    """Each reply, what it means and how it is read."""
    return [
        (reply, meant, reading(reply, case["question"], case.get("options")))
        for case in BATCHES[batch]
        for meant, replies in case.items()
        if meant not in ("question", "options")
        for reply in replies
    ]


if __name__ == "__main__":
    for batch in BATCHES:
        found = readings(batch)
        wrong = [(reply, meant, read) for reply, meant, read in found if read != meant]
        unread = sum(read == "none" for _, _, read in wrong)
        print(
            f"{batch}: {len(found) - len(wrong)} of {len(found)} right; {unread} left unparsed; "
            f"{len(wrong) - unread} read as what they do not say"
        )
        for reply, meant, read in wrong:
            print(f"  {meant} read as {read}: {reply!r}")
