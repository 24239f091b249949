"""Which annotated image a row's image name or id means."""

from dataclasses import dataclass

import polars as pl

NOT_ANNOTATED = "image without annotations"
NOT_COCO = "numeric name that is not a COCO id"
AMBIGUOUS = "image name or id that fits several annotated images"

_EXTENSION = r"(?i)\.(jpe?g|png|webp|gif|bmp|tiff?|avif|jp2|ppm)$"
_COCO_NAME = r"(?i)(?:^|/)(?:COCO_[a-z]+\d{4}_\d+|0\d{11})$"
_COCO_FOLDER = r"(?i)(?:^|/)(?:(?:ms)?coco[\d_-]*(?:/images)?|(?:train|val|test)201[457])/\d+$"
_GENOME = r"vg|vg_100k(?:_2)?|visual[_-]?genome|gqa"
_GENOME_NAME = rf"(?i)(?:^|/)(?:{_GENOME})/(?:.*/)?\d+$"
_OTHER_NUMBERING = rf"(?i)(?:^|/)(?:{_GENOME}|ocr[_-]?vqa|text[_-]?vqa)/(?:.*/)?\d+$"
# Stands for the image of a name that fits several.
_SEVERAL = 2**32 - 1


def parse_names(names: pl.Series) -> pl.DataFrame:
    """Each name's `path`, its `stem` (the path less its extension), and the numbers in it.

    `coco` is the id in a COCO file name. `number` is a name that is only digits, as an id is.
    Both are text without leading zeros.
    """
    if names.dtype.is_float():
        names = names.cast(pl.String).str.strip_suffix(".0")
    path, stem = pl.col("path"), pl.col("stem")
    leaf = stem.str.slice(stem.str.strip_chars_end("0123456789").str.len_chars())
    digits = leaf.str.strip_chars_start("0").str.pad_start(1, "0")
    is_other = stem.str.contains(_OTHER_NUMBERING)
    is_coco = stem.str.contains(_COCO_NAME) | stem.str.contains(_COCO_FOLDER)
    return (
        pl.LazyFrame({"path": names.cast(pl.String)})
        .with_columns(
            path.str.strip_chars()
            .str.replace_all("\\", "/", literal=True)
            .str.replace(r"^(https?://[^?#]*)[?#].*", "$1")
            .str.strip_prefix("./")
        )
        .with_columns(stem=path.str.replace(_EXTENSION, ""))
        .with_columns(digits=digits, is_other=is_other)
        .with_columns(
            coco=pl.when(is_coco & ~pl.col("is_other")).then("digits"),
            number=pl.when(path.str.contains(r"^[0-9]+$")).then("digits"),
        )
        .collect()
    )


def coco_ids(names: pl.Series) -> pl.Series:
    """The id in each COCO file name, or null. A bare number could be any set's id: null."""
    return parse_names(names)["coco"].cast(pl.Int64, strict=False).alias("coco_id")


@dataclass(frozen=True)
class _Lookup:
    keys: pl.Series
    values: pl.Series

    @classmethod
    def of(cls, *pairs: pl.DataFrame) -> "_Lookup":
        """From tables of (key, image)."""
        table = pl.concat(pair.select(key=pl.nth(0), image=pl.nth(1)) for pair in pairs)
        image = pl.col("image")
        table = (
            table.drop_nulls()
            .group_by("key")
            .agg(pl.when(image.min() == image.max()).then(image.min()).otherwise(_SEVERAL))
        )
        return cls(table["key"], table["image"].cast(pl.UInt32))

    def get(self, keys: pl.Series) -> pl.Series:
        if self.keys.is_empty() or keys.null_count() == len(keys):
            return pl.Series([], dtype=self.values.dtype).clear(len(keys))
        return keys.replace_strict(self.keys, self.values, default=None)


class NameIndex:
    """Finds images by COCO id, by id, or by the end of their path."""

    def __init__(self, images: pl.DataFrame, genome: pl.DataFrame) -> None:
        """`images` has `image`, `id` and `file_name`; `genome` has `id` and `coco_id`, as text."""
        files = parse_names(images["file_name"].fill_null(images["id"])).with_columns(
            images["image"], is_named=images["file_name"].is_not_null()
        )
        ids = parse_names(images["id"]).with_columns(images["image"])
        # With no file name to say otherwise, a number is taken for a COCO id.
        coco = pl.coalesce("coco", pl.when(~pl.col("is_named")).then("number"))
        self._coco = _Lookup.of(files.select(coco, "image"))
        self._ids = _Lookup.of(ids.select(pl.coalesce("number", "path"), "image"))
        self._genome = _Lookup(genome["id"], genome["coco_id"])
        others = files.filter(pl.col("coco").is_null())
        paths = pl.concat([others.select(path=name, image="image") for name in ("path", "stem")])
        self._paths = _Lookup.of(paths)
        endings = [paths]
        while not (paths := _without_first_folder(paths)).is_empty():
            endings.append(paths)
        self._endings = _Lookup.of(*endings)

    def match(self, names: pl.Series) -> pl.DataFrame:
        """For each name its `image`, or else the `reason` that it has none."""
        parsed = parse_names(names)
        is_genome = pl.col("stem").str.contains(_GENOME_NAME)
        genome_ids = parsed.select(pl.when(is_genome).then("digits")).to_series()
        coco = parsed["coco"].fill_null(self._genome.get(genome_ids))
        found = self._coco.get(coco)
        if found.has_nulls():
            found = found.fill_null(self._by_id_or_path(parsed))
        image = pl.col("image")
        return parsed.with_columns(image=found, coco=coco).select(
            image=pl.when(image != _SEVERAL).then(image),
            reason=pl.when(image == _SEVERAL)
            .then(pl.lit(AMBIGUOUS))
            .when(image.is_null() & pl.col("is_other") & pl.col("coco").is_null())
            .then(pl.lit(NOT_COCO))
            .when(image.is_null())
            .then(pl.lit(NOT_ANNOTATED)),
        )

    def _by_id_or_path(self, parsed: pl.DataFrame) -> pl.Series:
        is_id = (pl.col("path") == pl.col("stem")) & pl.col("coco").is_null()
        ids = parsed.select(pl.when(is_id).then(pl.coalesce("number", "path"))).to_series()
        found = self._ids.get(ids).fill_null(self._coco.get(parsed["number"]))
        rest = parsed.select("path", "stem", "is_other").with_row_index()
        lookup = self._endings
        while not (rest := rest.filter(found.gather(rest["index"]).is_null())).is_empty():
            images = lookup.get(rest["path"]).fill_null(lookup.get(rest["stem"]))
            found = found.scatter(rest["index"], images)
            rest = _without_first_folder(rest).with_columns(_after_first_folder("stem"))
            # Another set's numbers mean nothing without their folder.
            rest = rest.filter(~pl.col("is_other") | pl.col("path").str.contains("/"))
            lookup = self._paths
        return found


def _without_first_folder(paths: pl.DataFrame) -> pl.DataFrame:
    return paths.with_columns(_after_first_folder("path")).drop_nulls("path")


def _after_first_folder(column: str) -> pl.Expr:
    return pl.col(column).str.splitn("/", 2).struct.field("field_1").alias(column)
