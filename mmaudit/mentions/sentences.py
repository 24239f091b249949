"""Splitting text into sentences, and telling which of them only refer back."""

import polars as pl

_EDGE = r"(?-u:\b)"
_CLOSERS = r"""["'”’)\]*_]"""  # noqa: RUF001
_TITLES = "Mr|Mrs|Ms|Dr|Prof|Mt|Sgt|Capt|Lt|[Vv]s|[Ee]\\.g|[Ii]\\.e|approx|cf|Fig"
_ABBREVIATIONS = "etc|St|Ave|Rd|Blvd|Jr|Sr|Inc|Co|Ltd|[ap]\\.m|ft|oz|lbs?"

# Alternatives are tried in order, so the full stops that end nothing come first.
_WITHIN = "|".join(
    [
        rf"{_EDGE}(?:{_TITLES})\.",
        rf"{_EDGE}(?:{_ABBREVIATIONS})\. [a-z0-9(]",
        rf"{_EDGE}(?:No\. [0-9]+ [a-z]|St\. [A-Z][a-z]+(?:'s| [A-Z]))",
        rf"{_EDGE}[A-Z][a-z]+ [A-Z]\. [A-Z][a-z]+ [A-Za-z]",  # John F. Kennedy
        rf"{_EDGE}(?:[A-Z]\.)+[A-Z](?:\. [a-z])?|[0-9]\.[A-Z]",  # U.S.A., 01.JPG
        r"[^.!?\n。]",
        rf"[.!?]+{_CLOSERS}+ [a-z]",  # a sign reads "Stop!" in red
        r"\.\.\. [a-z]",
        rf"[.!?]+{_CLOSERS}*[^\sA-Z.!?\"'”’)\]*_]",  # noqa: RUF001  3.5, example.com
    ]
)
_LIST_NUMBER = r"(?:[0-9]{1,3}|[A-Za-z])\.[ \t]"
# Each match takes the space after it, so the matches cover the whole text.
_SENTENCE = rf"\s*(?:{_LIST_NUMBER})?(?:{_WITHIN})*(?:[.!?。]+{_CLOSERS}*)?\s*"
# Without these, each full stop ends a sentence. Apart, they are searched for much faster.
_COMPLICATIONS = (
    r"[!?\n]",
    r"。",
    r"\.(?:[^ ]| [^A-Za-z])",
    rf"(?:{_TITLES}|{_ABBREVIATIONS})\.",
    rf"{_EDGE}(?:[0-9]{{1,3}}|[A-Za-z])\.",
)
# Text that runs on without a full stop is cut, or each mention in it would carry it all.
_LONGEST_BYTES = 4000
_RUN_OF_WORDS = r"(?:[A-Za-z0-9]*[^A-Za-z0-9]*){1,200}"

_POINTS_BACK = (
    r"(?i)^(?:(?:and|also|additionally|moreover|furthermore|however|together),? )?(?:"
    r"(?:it|they|he|she|its|their|his|her)" + _EDGE + "|"
    r"(?:one|each|some|both|all|most|none|two|three|several|a few) of (?:them|these|those) "
    r"(?:is|are|has|have|can|appears?|seems?|[a-z]+s)" + _EDGE + "|"
    r"(?:one|the other|another|the others|both|each|these|those|some|others) "
    r"(?:is|are|has|have|sits?|stands?|lies?|appears?|seems?|can be)" + _EDGE + ")"
)
# "It is a sunny day" and "It appears that..." have no antecedent.
_EMPTY_IT = (
    r"(?i)^(?:[a-z]+,? )?it(?:['’]s| is| was| appears| seems| looks)(?: to be)?"  # noqa: RUF001
    r"(?: (?:also|not|very|quite|likely|probably))* (?:"
    r"(?:[a-z]+ )?(?:that|whether|if) |like (?:the|there|it|they) |as (?:if|though) |worth |"
    r"(?:important|essential|hard|difficult|easy|possible|impossible|safe|best|time|common) to |"
    r"(?:raining|snowing|sunny|cloudy|rainy|overcast|foggy|windy|daytime|nighttime|night|winter"
    r"|summer|spring|autumn|morning|evening|noon|dusk|(?:dark|cold|warm|hot|bright) outside"
    r"|(?:an?|the) (?:[a-z-]+,? ){0,3}(?:day|night|morning|afternoon|evening|scene|photo"
    r"|photograph|image|picture|view|moment))" + _EDGE + ")"
)


def split_sentences(texts: pl.Series) -> pl.DataFrame:
    """Every sentence of `texts`, in order: `row`, `start`, `end` and `sentence`.

    `sentence` is `text[start:end]`, counted in characters, without the space around it. A line
    break ends a sentence, and a list's number or bullet belongs to its item. Decimals,
    abbreviations and quoted exclamations end nothing. Null and blank texts have no sentence.
    """
    return _trimmed(_pieces(texts)).filter(pl.col("sentence") != "")


def sentences_at(texts: pl.Series, places: pl.DataFrame) -> pl.DataFrame:
    """For each `row` and `start` of a word, the `start`, `end` and `sentence` around it."""
    rows = places["row"].unique(maintain_order=True)
    pieces = _pieces(texts.gather(rows))
    pieces = pieces.with_columns(row=rows.gather(pieces["row"]))
    place = pl.col("row").cast(pl.Int64) * 2**32 + pl.col("start")
    starts = pieces.select(place).to_series()
    index = starts.search_sorted(places.select(place).to_series(), side="right") - 1
    return _trimmed(pieces[index]).drop("row")


def _pieces(texts: pl.Series) -> pl.DataFrame:
    """`row`, `start`, `length` and `sentence`, which still has the space around it."""
    piece, length = pl.col("sentence"), pl.col("sentence").str.len_chars().cast(pl.Int64)
    is_plain = ~pl.any_horizontal(piece.str.contains(pattern) for pattern in _COMPLICATIONS)
    table = texts.cast(pl.String).to_frame("sentence").with_row_index("row")
    table = table.with_columns(is_plain=is_plain)
    at_full_stops = piece.str.split(r"\. ", inclusive=True, literal=False)  # quicker than a literal
    plain = table.filter("is_plain").select("row", at_full_stops)
    others = table.filter(~pl.col("is_plain")).select("row", piece.str.extract_all(_SENTENCE))
    pieces = pl.concat([plain.explode("sentence"), others.explode("sentence")])
    pieces = pieces[pieces["row"].to_numpy().argsort(kind="stable")]

    too_long = piece.str.len_bytes() > _LONGEST_BYTES
    if pieces.select(too_long.any()).item():
        cut = pl.when(too_long).then(piece).str.extract_all(_RUN_OF_WORDS)
        pieces = pieces.with_columns(cut.fill_null(pl.concat_list(piece))).explode("sentence")
    passed = pl.col("length").cum_sum() - pl.col("length")
    first_of_row = pl.col("row").ne_missing(pl.col("row").shift())
    return (
        pieces.drop_nulls()
        .with_columns(length=length)
        .with_columns(start=passed - pl.when(first_of_row).then(passed).forward_fill())
    )


def _trimmed(pieces: pl.DataFrame) -> pl.DataFrame:
    piece, length = pl.col("sentence"), pl.col("sentence").str.len_chars().cast(pl.Int64)
    return (
        pieces.with_columns(piece.str.strip_chars_start())
        .with_columns(
            piece.str.strip_chars_end(), start=pl.col("start") + pl.col("length") - length
        )
        .select("row", "start", end=pl.col("start") + length, sentence=piece)
    )


def refers_back(sentence: pl.Expr) -> pl.Expr:
    """Whether a sentence's subject is a pronoun for something in the sentence before.

    True of "It is red." and "One of them is open.", but not of "It is a sunny day."
    """
    return sentence.str.contains(_POINTS_BACK) & ~sentence.str.contains(_EMPTY_IT)
