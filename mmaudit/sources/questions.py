"""Reading a benchmark's questions: id, text, options, gold answer and images."""

import ast
import json
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import polars as pl

from mmaudit.errors import MmauditError
from mmaudit.sources.files import local_path
from mmaudit.sources.harnesses import LMMS_EVAL_COLUMNS, unpack_lmms_eval
from mmaudit.sources.options import LETTERS, find_options
from mmaudit.sources.tables import Table, TableSource, read_table, text_lists

# Each in order of preference. MMVP's header really has `lndex`.
ID = ("question_id", "index", "id", "lndex", "qid", "sample_id", "uid", "idx", "pid", "doc_id")
QUESTION = ("question", "prompt", "query", "input", "text", "instruction")
OPTIONS = ("options", "choices", "candidates")
GOLD = (
    *("label", "correct_answer", "gt_answer", "gt", "ground_truth", "gold", "gold_answer"),
    *("gt_ans", "answer", "target", "reference", "correct_option"),
)
IMAGE = ("image", "image_path", "images", "image_file", "file_name", "img", "img_path", "image_1")
IMAGE_ID = ("image_id", "image_source", "image_name")
CATEGORY = ("category", "visual_pattern", "pattern", "question_type", "subject", "task", "type")
KNOWN = (*ID, *QUESTION, *OPTIONS, *GOLD, *IMAGE, *IMAGE_ID, *CATEGORY, *LMMS_EVAL_COLUMNS)

QUESTIONS_OF_RUN = ("kept.parquet", "questions.jsonl", "questions.parquet")

_LONGEST_PATH = 1024
_LETTER = re.compile(r"(?:option\s+)?[(\[]?([a-z])[)\]]?[.:]?", re.IGNORECASE)
_LABELLED = re.compile(r"[(\[]?([a-z])[)\].:]+\s+(.+)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Questions:
    """A question file, whole and as understood."""

    table: Table
    rows: pl.DataFrame
    """One row for each of the table's, null where the file says nothing:

    - `id`: text. The row's number from 0, if the file has no ids.
    - `question`: without its options. `options`: their texts, possibly none.
    - `gold`: as written. `gold_index`: which option that is, from 0.
    - `images`: paths; none where the image is embedded in `image_column`.
    - `image_key`: equal for questions about the same image. `category`.
    """
    id_column: str | None
    question_column: str | None
    option_columns: list[str]
    """One column that lists them, or `A`, `B`, ...; none if they are inside the question."""
    gold_column: str | None
    gold_notation: str
    """ "letter" (or failing that, text), "text" or "number"."""
    image_column: str | None


def read_questions(source: TableSource | Table) -> Questions:
    """Read POPE's, MMVP's, MMStar's, VLMEvalKit's, lmms-eval's and similar layouts."""
    if isinstance(source, Table):
        table = source
    else:
        table = unpack_lmms_eval(read_table(file_of_run(source, QUESTIONS_OF_RUN), KNOWN))
    id_column, question_column = _id_column(table), table.find(*QUESTION)
    gold_column, image_column = table.find(*GOLD), table.find(*IMAGE)
    height = table.rows.height

    def text(column: str | None) -> pl.Series:
        if column is None:
            return pl.repeat(None, height, dtype=pl.String, eager=True)
        return table.text(column).str.strip_chars().replace("", None)

    ids = table.ids(id_column) if id_column else pl.int_range(height, eager=True).cast(pl.String)
    questions = text(question_column)
    option_columns = _option_columns(table)
    stems, options = _stems_and_options(table, questions, option_columns)
    golds = text(gold_column)
    notation, gold_indexes = _gold_indexes(golds.to_list(), options)
    images, image_keys = _images(table, image_column, ids)
    if image_id := table.find(*IMAGE_ID):
        image_keys = image_keys.fill_null(text(image_id))
    rows = pl.DataFrame(
        {
            "id": ids,
            "question": stems,
            "options": text_lists(options),
            "gold": golds,
            "gold_index": pl.Series(gold_indexes, dtype=pl.Int64),
            "images": images,
            "image_key": image_keys,
            "category": text(table.find(*CATEGORY)),
        }
    )
    return Questions(
        table, rows, id_column, question_column, option_columns, gold_column, notation, image_column
    )


def file_of_run(source: TableSource, names: Sequence[str]) -> TableSource:
    """If `source` is a run, its file with one of `names`: its tables are not shards of one."""
    if not isinstance(source, str | os.PathLike):
        return source
    folder = local_path(source)
    if not (folder / "manifest.json").is_file():
        return source
    for name in names:
        if (folder / name).is_file():
            return folder / name
    raise MmauditError(f"{source} is a run without {names[0]}. Name a file in it.")


def _id_column(table: Table) -> str | None:
    """The first that tells the rows apart: some files count `question_id` within each split."""
    found = [column for name in ID if (column := table.find(name))]
    unique = (column for column in found if table.ids(column).is_unique().all())
    return next(unique, found[0] if found else None)


def _option_columns(table: Table) -> list[str]:
    for prefix in ("", "option_", "choice_"):
        columns = []
        for letter in LETTERS:
            if not (column := table.find(prefix + letter)):
                break
            columns.append(column)
        if len(columns) > 1:
            return columns
    return [column] if (column := table.find(*OPTIONS)) else []


def _stems_and_options(
    table: Table, questions: pl.Series, columns: list[str]
) -> tuple[pl.Series, list[list[str]]]:
    given: list[list[str]]
    if len(columns) > 1:
        cells = zip(*(table.text(column).str.strip_chars() for column in columns), strict=True)
        given = [_without_empty_end([cell or "" for cell in row]) for row in cells]
    elif columns:
        given = [_listed_options(cell) for cell in table.text(columns[0])]
    else:
        given = [[]] * len(questions)
    # Most open questions are passed over here, at polars' speed.
    may_list = questions.str.contains(r"[Bb][)）\].:：．、]").fill_null(False)
    stems = questions.to_list()
    for row in may_list.arg_true():
        question = stems[row]
        if found := find_options(question):
            inside = found.texts(question)
            if not given[row] or given[row] == inside:
                stems[row], given[row] = question[: found.start].strip(), inside
    return pl.Series(stems, dtype=pl.String), given


def _without_empty_end(options: list[str]) -> list[str]:
    while options and not options[-1]:
        options.pop()
    return options


def parsed_cell(cell: Any) -> Any:
    """A list or dict written as JSON or Python, or else the cell as it is."""
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                return parse(cell)
    return cell


def _listed_options(cell: str | None) -> list[str]:
    """A JSON or Python list or dict, or labelled text."""
    cell = (cell or "").strip()
    listed = parsed_cell(cell)
    if isinstance(listed, dict):
        listed = [listed[key] for key in sorted(listed, key=str)]
    if not isinstance(listed, list):
        found = find_options(cell)
        return found.texts(cell) if found else []
    options = _without_empty_end(["" if item is None else str(item).strip() for item in listed])
    if len(options) > len(LETTERS):  # they could not be told by letter
        return []
    labelled = [_LABELLED.fullmatch(option) for option in options]
    if all(m and m[1].upper() == letter for m, letter in zip(labelled, LETTERS, strict=False)):
        return [match[2] for match in labelled if match]
    return options


def _gold_indexes(
    golds: list[str | None], options: list[list[str]]
) -> tuple[str, list[int | None]]:
    """Read the whole column one way, since "B" or "2" may be a label or an option's text."""
    if not any(options):
        letters = {gold: by_letter(gold or "", []) for gold in set(golds)}
        return "letter", [letters[gold] for gold in golds]
    pairs = [(gold or "", choices) for gold, choices in zip(golds, options, strict=True)]
    lettered = [by_letter(*pair) for pair in pairs]
    readings = [("letter", lettered)]
    if None in lettered:
        by_text = [_by_text(*pair) for pair in pairs]
        mixed = [b if a is None else a for a, b in zip(lettered, by_text, strict=True)]
        readings += [("text", by_text), ("letter", mixed), ("number", _by_number(pairs))]
    return min(readings, key=lambda reading: reading[1].count(None))


def moved_gold(gold: str, notation: str, options: list[str], old: int, new: int) -> str:
    """`gold`, which names `options[old]`, written the same way for that option at `new`."""
    if notation == "number":
        return str(int(gold) + new - old)
    match = _LETTER.fullmatch(gold) or _LABELLED.fullmatch(gold)
    if notation == "text" or not match or by_letter(gold, options) != old:
        return gold
    letter = LETTERS[new] if match[1].isupper() else LETTERS[new].lower()
    return gold[: match.start(1)] + letter + gold[match.end(1) :]


def by_letter(gold: str, options: list[str]) -> int | None:
    match = _LETTER.fullmatch(gold) or (_LABELLED.fullmatch(gold) if options else None)
    if not match or not match[1].isascii():
        return None
    index = LETTERS.index(match[1].upper())
    return index if index < len(options) or not options else None


def _by_text(gold: str, options: list[str]) -> int | None:
    texts = [option.casefold() for option in options]
    return texts.index(gold.casefold()) if gold and gold.casefold() in texts else None


def _by_number(pairs: list[tuple[str, list[str]]]) -> list[int | None]:
    """Positions from 0 or from 1, if the column shows which."""
    numbers = [int(gold) if re.fullmatch(r"[0-9]{1,2}", gold) else None for gold, _ in pairs]
    counts = [len(options) for _, options in pairs]
    from_one = any(number == count > 0 for number, count in zip(numbers, counts, strict=True))
    if from_one == (0 in numbers):
        return [None] * len(pairs)
    return [
        number - from_one if number is not None and number - from_one < count else None
        for number, count in zip(numbers, counts, strict=True)
    ]


def _images(table: Table, column: str | None, ids: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each row's paths, and a key that rows about the same image share."""
    none = pl.repeat(None, len(ids), dtype=pl.String, eager=True)
    cells = table.rows[column] if column else none
    if cells.dtype == pl.List(pl.String):
        return cells.fill_null([]), cells.list.join("\n").replace("", None)
    if column and (cells.dtype.is_nested() or cells.dtype == pl.Binary):
        paths, keys = none, cells.hash().cast(pl.String).zip_with(cells.is_not_null(), none)
    else:
        cells = table.text(column).str.strip_chars().replace("", None) if column else none
        is_embedded = (cells.str.len_bytes() > _LONGEST_PATH) | cells.str.contains(
            r"^(data:image/|/9j/|iVBORw0KGgo)"
        )
        paths, keys = none.zip_with(is_embedded, cells), cells
        if is_embedded.any():
            # In VLMEvalKit's files, a short cell is the index of the row that holds the image.
            keys = cells.hash().cast(pl.String).zip_with(is_embedded, cells)
            holders = dict(zip(ids.filter(is_embedded), keys.filter(is_embedded), strict=True))
            paths = none.zip_with(cells.is_in(list(holders)), paths)
            keys = keys.replace(holders)
    return paths.reshape((-1, 1)).arr.to_list().list.drop_nulls(), keys
