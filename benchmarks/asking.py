"""`ask` against a plain `generate` loop, on POPE questions about tiny-coco.

python -m benchmarks.asking ../shared/data --size 2 --split adversarial
"""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.timing import time_mmaudit, time_python

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
MAX_TOKENS = 16


def plain_loop(asked, images, tiles):
    """One `generate` for each prompt of an answers file."""
    from PIL import Image
    from transformers import AutoModelForImageTextToText, AutoProcessor

    processor = AutoProcessor.from_pretrained(MODEL, do_image_splitting=tiles)
    model = AutoModelForImageTextToText.from_pretrained(MODEL, dtype="float32")
    replies = []
    for row in read_lines(asked):
        content = [{"type": "image"}, {"type": "text", "text": row["prompt"]}]
        text = processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        image = Image.open(images / row["image"]).convert("RGB")
        inputs = processor(text=text, images=[image], return_tensors="pt")
        tokens = model.generate(**inputs, max_new_tokens=MAX_TOKENS, do_sample=False)
        new = tokens[0, inputs["input_ids"].shape[1] :]
        replies.append(processor.decode(new, skip_special_tokens=True).strip())
    return replies


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def compare(arguments, scratch):
    coco = arguments.data / "tiny-coco"
    labels = [part for path in coco.glob("annotations/*.json") for part in ("--annotations", path)]
    pope = scratch / "pope"
    time_mmaudit("build-pope", *labels, "--images", coco, "--size", arguments.size, "-o", pope)
    questions = pope / f"{arguments.split}.jsonl" if arguments.split else pope
    tiles = [] if arguments.tiles else ["--no-tiles"]
    options = ["--model", MODEL, "--max-tokens", MAX_TOKENS, "--device", "cpu", *tiles]
    command = ["ask", questions, *options, "--store", scratch / "store", "-o", scratch / "run"]
    ours, again = time_mmaudit(*command), time_mmaudit(*command)
    answers = scratch / "run" / "answers.jsonl"
    loop = time_python("-m", "benchmarks.asking", arguments.data, "--loop", answers, *tiles)
    pairs = list(zip(read_lines(answers), json.loads(loop.stdout), strict=True))
    same = sum(row["prediction"] == reply for row, reply in pairs)
    print(f"generate loop: {loop}\nask: {ours}\nask again: {again}")
    print(f"{loop.seconds / ours.seconds:.1f} times as fast; {same} of {len(pairs)} answers equal")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--size", type=int, default=2, help="images")
    parser.add_argument("--split", help="by default, all three")
    parser.add_argument("--no-tiles", dest="tiles", action="store_false")
    parser.add_argument("--loop", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.loop:
        print(json.dumps(plain_loop(arguments.loop, arguments.data / "tiny-coco", arguments.tiles)))
    else:
        with tempfile.TemporaryDirectory() as folder:
            compare(arguments, Path(folder))
