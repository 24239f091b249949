"""Reading a benchmark's questions: id, text, options, gold answer and images."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from mmaudit.errors import MmauditError
from mmaudit.sources.files import local_path
from mmaudit.sources.golds import gold_indexes
from mmaudit.sources.harnesses import LMMS_EVAL_COLUMNS, unpack_lmms_eval
from mmaudit.sources.image_names import INLINE_IMAGE
from mmaudit.sources.options import LETTERS, find_options, listed_options, without_empty_end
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
    notation, indexes = gold_indexes(golds.to_list(), options)
    images, image_keys = _images(table, image_column, ids)
    if image_id := table.find(*IMAGE_ID):
        image_keys = image_keys.fill_null(text(image_id))
    rows = pl.DataFrame(
        {
            "id": ids,
            "question": stems,
            "options": text_lists(options),
            "gold": golds,
            "gold_index": pl.Series(indexes, dtype=pl.Int64),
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
        given = [without_empty_end([cell or "" for cell in row]) for row in cells]
    elif columns:
        given = [listed_options(cell) for cell in table.text(columns[0])]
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
        is_embedded = (cells.str.len_bytes() > _LONGEST_PATH) | cells.str.contains(INLINE_IMAGE)
        paths, keys = none.zip_with(is_embedded, cells), cells
        if is_embedded.any():
            # In VLMEvalKit's files, a short cell is the index of the row that holds the image.
            keys = cells.hash().cast(pl.String).zip_with(is_embedded, cells)
            holders = dict(zip(ids.filter(is_embedded), keys.filter(is_embedded), strict=True))
            paths = none.zip_with(cells.is_in(list(holders)), paths)
            keys = keys.replace(holders)
    return paths.reshape((-1, 1)).arr.to_list().list.drop_nulls(), keys
