"""Which shard and row holds each image's vector, in 24 bytes a vector."""

import polars as pl

_SCHEMA = pl.Schema({"key": pl.UInt128, "shard": pl.UInt32, "row": pl.UInt32})


def keys_of(hashes: pl.Series) -> pl.Series:
    """Half of a SHA-256. Among 10^12 images, two share it with a chance of 10^-15."""
    return hashes.str.head(32).str.to_integer(base=16, dtype=pl.UInt128).alias("key")


class ShardIndex:
    """Sorted tables, each over twice as long as the next: adding rows never sorts all again."""

    def __init__(self) -> None:
        self._tables: list[pl.DataFrame] = []

    def add(self, rows: pl.DataFrame) -> None:
        """`rows` has key, shard and row. Where a key repeats, the first place counts."""
        if rows.is_empty():
            return
        table = rows.cast(_SCHEMA).sort("key", maintain_order=True)
        while self._tables and self._tables[-1].height <= 2 * table.height:
            table = self._tables.pop().merge_sorted(table, "key", maintain_order=True)
        self._tables.append(table.rechunk())

    def find(self, keys: pl.Series) -> pl.DataFrame:
        """shard and row for each key, both null for one that is not held."""
        found = _SCHEMA.to_frame().drop("key").clear(len(keys))
        for table in self._tables:
            nearest = table[table["key"].search_sorted(keys, "left").clip(0, table.height - 1)]
            is_new = (nearest["key"] == keys) & found["row"].is_null()
            found = pl.DataFrame([nearest[c.name].zip_with(is_new, c) for c in found])
        return found

    def common_keys(self, other: "ShardIndex", most: int) -> pl.Series:
        """The lowest that both hold, whatever the order in which they came."""
        few, many = sorted((self, other), key=lambda index: sum(map(len, index._tables)))
        keys = pl.concat([_SCHEMA.to_frame(), *few._tables])["key"]
        return keys.filter(many.find(keys)["row"].is_not_null()).unique().sort().head(most)
