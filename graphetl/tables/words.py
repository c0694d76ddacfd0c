"""The names of categories and classes."""

import polars as pl

from graphetl.arrays.values import Sparse, Texts


def category_words(values: Texts | Sparse) -> Texts:
    """Flat text, in which a spreadsheet's 1.0 is 1 and its TRUE is true."""
    texts = values.keys if isinstance(values, Sparse) else values
    words = pl.Series(texts.to_arrow())
    is_respelled = words.str.contains(r"^(-?\d+\.0+|True|TRUE|False|FALSE)$")
    if is_respelled.any():
        words = words.str.replace(r"\.0+$", "").str.to_lowercase().zip_with(is_respelled, words)
    return Texts.from_arrow(words.to_arrow())


def folded(words: pl.Series) -> pl.Series:
    """Equal for words that differ only in case, Unicode form or the spaces around them."""
    return words.str.normalize("NFKC").str.to_uppercase().str.to_lowercase().str.strip_chars()
