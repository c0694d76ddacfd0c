"""Give a column its transform, which is fitted on training rows or taken from another dataset."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain

import numpy as np
import polars as pl

from graphetl.arrays.memory import Scratch
from graphetl.arrays.types import F64, I64, Array
from graphetl.arrays.values import Sparse, Texts, Values, collect, pieces_of
from graphetl.preparing.fits import FITTERS, Fit, Unfit
from graphetl.preparing.word_slots import WordEncoder
from graphetl.records.scaling import Scaling
from graphetl.schema.features import Feature
from graphetl.schema.model import Key, Schema
from graphetl.tables.report import Report
from graphetl.tables.words import folded
from graphetl.text import counted, quoted

LABEL_KEY = ("samples", "columns", "label")


class Transformer:
    """A function from a feature's values, as they were read, to its final ones.

    It applies the `given` fits, or fits its own if there are none. `fits` has all that were used, by the feature's
    place in the schema, such as "nodes.user.features.age".
    """

    def __init__(self, schema: Schema, given: dict[str, Fit] | None, report: Report, scratch: Scratch) -> None:
        self._schema = schema
        self._given = given
        self._report = report
        self._scratch = scratch
        self.fits: dict[str, Fit] = {}
        self._shared_categories: dict[str, list[str]] = {}

    def share_vocabulary(
        self, keys: Sequence[Key], fitted_keys: Sequence[Key], get_training_values: Callable[[Key], Iterable[Values]]
    ) -> None:
        """Fit one vocabulary for the features at `keys`, on the training values of those at `fitted_keys`.

        A label's own classes come first, so that its indices have no gaps.
        """
        if self._given is not None:
            return
        categories: list[str] = []
        for group in ([LABEL_KEY] if LABEL_KEY in keys else [], fitted_keys):
            pieces: list[Iterable[Values]] = []
            for key in group:
                with self._blaming(key, "transform"):
                    pieces.append(get_training_values(key))
            fit = FITTERS["category"]("category", chain.from_iterable(pieces))
            categories = list(dict.fromkeys([*categories, *fit["categories"]]))
        self._shared_categories |= {".".join(map(str, key)): categories for key in keys}

    def __call__(self, key: Key, feature: Feature | None, values: Values, training: Callable[[], I64] | None) -> Values:
        """The final values of the feature at `key` in the schema. `training` gives the rows to fit on."""
        if feature is None:
            return values
        name = ".".join(map(str, key))
        with self._blaming(key, "fill"):
            values = self._filled(name, feature, values, training)
        if feature.transform is None:
            return values
        with self._blaming(key, "transform"):
            fit = self._fit_for(name, feature.transform.fitted_kind, values, training)
            if not feature.transform.reads_text:
                return _scale_all(feature, values, fit, self._scratch)
            assert isinstance(values, Texts | Sparse)
            encoder = WordEncoder(feature, fit, self._scratch)
            encoded = encoder.encode(values)
            self._report_unknown(name, encoder)
            return encoded

    def for_age(self, key: Key, feature: Feature, training_ages: Callable[[], F64]) -> tuple[float, Scaling]:
        """An age's fill and its transform. `training_ages` is called only if one of them needs a fit."""
        name = ".".join(map(str, key))
        is_fitted = feature.fills_with_mean or (feature.transform and feature.transform.fitted_kind)
        ages = training_ages() if is_fitted and self._given is None else np.zeros(0)
        rows = np.arange(len(ages))
        self(key, feature, ages[:, None], lambda: rows)
        fill = self.fits[f"{name}.fill"]["mean"][0] if feature.fills_with_mean else feature.empty_value
        return fill, _scaling(feature, self.fits.get(name, {}))

    @contextmanager
    def _blaming(self, key: Key, setting: str) -> Iterator[None]:
        try:
            yield
        except Unfit as error:
            raise self._schema.error((*key, setting), str(error), error.fix) from None

    def _filled(self, name: str, feature: Feature, values: Values, training: Callable[[], I64] | None) -> Values:
        """With `fill: mean`, the values with the fitted means in place of NaN."""
        if not feature.fills_with_mean:
            return values
        assert isinstance(values, np.ndarray)
        means = np.array(self._fit_for(f"{name}.fill", "mean", values, training)["mean"], values.dtype)
        if len(means) != values.shape[1]:
            raise Unfit(f"was fitted on {len(means)} values per row, not {values.shape[1]}")
        return collect((np.where(np.isnan(piece), means, piece) for piece in pieces_of(values)), self._scratch)

    def _fit_for(self, name: str, kind: str | None, values: Values, training: Callable[[], I64] | None) -> Fit:
        """The given fit or a new one. It is empty if there is no `kind` to fit."""
        if kind is None:
            return {}
        if name in self._shared_categories:
            fit = {"transform": kind, "categories": self._shared_categories[name]}
        elif training and self._given is None:
            rows = training()
            if not len(rows) and isinstance(values, np.ndarray):  # no sample will hold any, so change nothing
                values = np.zeros((1, values.shape[1]))
                rows = np.arange(1)
            fit = FITTERS[kind](kind, pieces_of(values, rows))
        else:
            fit = (self._given or {}).get(name, {})
        if fit.get("transform") != kind:
            raise Unfit(f"the dataset that the fits come from has no {kind} for this")
        self.fits[name] = fit
        return fit

    def _report_unknown(self, name: str, encoder: WordEncoder) -> None:
        """Note the words that the fit lacks."""
        if not encoder.unknown_cells:
            return
        unknown = pl.Series(encoder.unknown.ids.to_arrow())
        noun = "categories"
        if name == "samples.columns.label":
            noun = "classes"
            _refuse_respelled_classes(unknown, known=pl.Series(encoder.known.ids.to_arrow()))
        example = quoted(unknown[0])
        cells = counted(encoder.unknown_cells, "value")
        self._report.note(f"{name}: training lacks {len(unknown):,} of its {noun}, such as {example}, in {cells}")


def _refuse_respelled_classes(unknown: pl.Series, known: pl.Series) -> None:
    respelled = unknown.filter(folded(unknown).is_in(folded(known).implode()))
    if len(respelled):
        message = f"the class {quoted(respelled[0])} differs from a fitted one only in case or Unicode form"
        raise Unfit(message, "spell it as the fitted dataset does")


def _scaling(feature: Feature, fit: Fit) -> Scaling:
    transform = feature.transform
    return Scaling(
        transform.kind if transform else None, fit, (transform and transform.buckets) or [], feature.value_dtype
    )


def _scale_all(feature: Feature, values: Values, fit: Fit, scratch: Scratch) -> Values:
    """Apply a transform of numbers, piece by piece. A sparse feature keeps its keys."""

    def scaled(numbers: Array) -> Array:
        return collect((_scale(feature, piece, fit) for piece in pieces_of(numbers)), scratch)

    if isinstance(values, Sparse):
        assert values.values is not None
        return replace(values, values=scaled(values.values))
    assert isinstance(values, np.ndarray)
    fitted_width = len(fit.get("mean") or fit.get("min") or ())
    if fitted_width and fitted_width != values.shape[1]:
        raise Unfit(f"was fitted on {fitted_width} values per row, not {values.shape[1]}")
    return scaled(values)


def _scale(feature: Feature, values: Array, fit: Fit) -> Array:
    scaled = _scaling(feature, fit).apply(values)
    if feature.value_dtype == "int64":
        return scaled
    if not (np.abs(scaled) <= np.finfo(feature.value_dtype).max).all():
        raise Unfit(f"gives values that {feature.value_dtype} cannot hold")
    return scaled.astype(feature.value_dtype)
