"""Telling answers that are not in English, where "chat" is a cat and "car" means "because"."""

import polars as pl

_ENGLISH = "the an is are of and with this that there it its to on in at has have for what which"
# Frequent in other languages of the Latin script, and rare in English.
_FOREIGN = (
    "el la los las un una unos unas y en es está están hay con del de que qué por para sobre se "
    "le les une des du est sont et il sur dans avec au aux ce cette qui ne pas "
    "der die das ein eine einen einem einer ist sind und auf mit im dem den zu nicht "
    "lo gli di è sono che sul sulla della nel uno um uma os há na com não em da é "
    "een het op zijn er och på ett är og yang dan ada sebuah ini dengan bir ve bu var "
    "jest się w z je pe și este một có và trên là"
)
_OTHER_SCRIPT = r"[\p{L}--\p{Latin}]"
_FEW_CHARACTERS = 20


def in_other_language(answers: pl.Series, questions: pl.Series) -> pl.Series:
    """For each answer. One of a few words is judged together with its question."""
    answer = pl.col("answer")
    is_plain = answer.str.len_bytes() < answer.str.len_chars() * 1.2
    doubtful = (
        pl.DataFrame({"answer": answers, "question": questions})
        .with_row_index()
        .filter(~(answer.str.contains(" the ", literal=True) & is_plain))
    )
    is_short = answer.str.len_chars() < _FEW_CHARACTERS
    text = pl.when(is_short).then(
        pl.concat_str("question", answer, separator=" ", ignore_nulls=True)
    )
    english, foreign = (
        pl.col("words").str.count_matches(f" (?:{'|'.join(words.split())}) ")
        for words in (_ENGLISH, _FOREIGN)
    )
    # A character of Chinese says about as much as three letters.
    by_script = answer.str.count_matches(_OTHER_SCRIPT) * 3 > answer.str.count_matches("[A-Za-z]")
    other = doubtful.with_columns(
        words=" "
        + text.otherwise(answer).str.to_lowercase().str.replace_all(" ", "  ", literal=True)
    ).filter(by_script | ((foreign >= 2) & (foreign > english)))
    return pl.repeat(False, len(answers), eager=True).scatter(other["index"], True)
