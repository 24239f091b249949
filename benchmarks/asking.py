"""`ask` against a plain `generate` loop, on POPE questions about tiny-coco.

python -m benchmarks.asking ../shared/data --size 2 --split adversarial

Both sides load the model. The imports, which they share, are timed apart.
"""

import argparse
import tempfile
import time
from pathlib import Path

import mmaudit
from mmaudit.models.chat import LocalModel

MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
MAX_TOKENS = 16


def plain_loop(asked, images, tiles):
    """One `generate` for each prompt that `ask` used."""
    from PIL import Image
    from transformers import AutoModelForImageTextToText, AutoProcessor

    processor = AutoProcessor.from_pretrained(MODEL, do_image_splitting=tiles)
    model = AutoModelForImageTextToText.from_pretrained(MODEL, dtype="float32")
    replies = []
    for row in asked.iter_rows(named=True):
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


def timed(name, function, *arguments, **options):
    wall, processor = time.perf_counter(), time.process_time()
    result = function(*arguments, **options)
    wall, processor = time.perf_counter() - wall, time.process_time() - processor
    print(f"{name}: {wall:.1f} s, {processor:.1f} s of processor time", flush=True)
    return result, wall


def compare(arguments, scratch):
    coco, pope = arguments.data / "tiny-coco", scratch / "pope"
    annotations = sorted(coco.glob("annotations/*.json"))
    mmaudit.build_pope(annotations=annotations, images=coco, size=arguments.size, output=pope)
    _, start = timed("imports and a first load", lambda: LocalModel(MODEL, device="cpu").network)
    questions = pope / f"{arguments.split}.jsonl" if arguments.split else pope
    options = {"model": MODEL, "max_tokens": MAX_TOKENS, "tiles": arguments.tiles, "device": "cpu"}
    options |= {"store": scratch / "store", "output": scratch / "run"}
    asked, ours = timed("ask", mmaudit.ask, questions, **options)
    answers = asked.answers
    replies, theirs = timed("generate loop", plain_loop, answers, coco, arguments.tiles)
    print(f"{theirs / ours:.1f} times; {(theirs + start) / (ours + start):.1f} with the imports")
    same = sum(a == b for a, b in zip(answers["prediction"], replies, strict=True))
    print(f"{same} of {len(replies)} answers are equal")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--size", type=int, default=2, help="images")
    parser.add_argument("--split", help="by default, all three")
    parser.add_argument("--no-tiles", dest="tiles", action="store_false")
    with tempfile.TemporaryDirectory() as folder:
        compare(parser.parse_args(), Path(folder))
