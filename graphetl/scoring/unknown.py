"""How much of each category feature was unknown in training. A large share means that the data has drifted."""

from collections.abc import Iterator, Mapping

import numpy as np

from graphetl.arrays.values import Sparse, Values, pieces_of
from graphetl.graph.graph import Graph
from graphetl.preparing.fits import Fit
from graphetl.records.layout import SPARE_SLOTS
from graphetl.text import share


def unknown_shares(graph: Graph, columns: Mapping[str, Values], fits: Mapping[str, Fit]) -> Iterator[str]:
    """A line of the summary for each feature and sample column with fitted categories, over all rows of its table."""
    by_place = {f"samples.columns.{name}": values for name, values in columns.items()}
    for (section, owner), store in graph.stores.items():
        by_place |= {f"{section}.{owner}.features.{name}": values for name, values in store.features.items()}
    for place, fit in fits.items():
        if "categories" in fit and place in by_place:
            unknown, total = np.sum([_counts(piece, fit) for piece in pieces_of(by_place[place])], axis=0)
            yield f"{place}: {share(round(unknown), round(total))} of the values are unknown categories"


def _counts(values: Values, fit: Fit) -> tuple[float, int]:
    """How many values are in the slot for unknown categories, and how many there are."""
    unknown_slot = len(fit["categories"])
    slots = values.keys if isinstance(values, Sparse) else np.asarray(values)
    if fit["transform"] != "one_hot":
        return int(np.count_nonzero(slots == unknown_slot)), slots.size
    one_hot = slots.reshape(-1, unknown_slot + SPARE_SLOTS)
    return one_hot[:, unknown_slot].sum(dtype=np.float64), len(one_hot)
