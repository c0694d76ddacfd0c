"""Draw each split's negatives by its rule. No split's draw depends on another's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphetl.arrays.hashing import hash_one, hash_texts, mix
from graphetl.arrays.memory import Scratch
from graphetl.arrays.types import I64
from graphetl.arrays.values import Texts
from graphetl.errors import Rule
from graphetl.graph.pairs import PairKeys
from graphetl.reading.table_data import TableData
from graphetl.sampling.partner_request import Links, PartnerRequest, Pool
from graphetl.sampling.partners import NONE, PartnerDraw
from graphetl.schema.model import Schema
from graphetl.schema.negatives import NegativeRule
from graphetl.tables.report import Report
from graphetl.tasks import pools
from graphetl.tasks.link_scope import LinkScope
from graphetl.tasks.sample_set import SampleSet
from graphetl.tasks.splits import Splits
from graphetl.tasks.visibility import Audience, Visibility
from graphetl.text import counted, listed, quoted

TOO_FEW_NEGATIVES = Rule("too few negatives", "lower `negatives`")


class Drawn(NamedTuple):
    """The partners of some positives. The first positives of a timed graph may lack some, as few nodes exist."""

    rows: I64  # among all positives
    partners: I64  # [rows, count], with NONE where one is lacking


class NegativeDraws:
    """The draws for a job's positives. `table` has one row for each, to report problems by."""

    def __init__(
        self,
        schema: Schema,
        positives: SampleSet,
        table: TableData,
        nodes: Mapping[str, TableData],
        edges: Mapping[str, TableData],
        report: Report,
        scratch: Scratch,
    ) -> None:
        self._schema = schema
        self._positives = positives
        self._table = table
        self._second_nodes = nodes[positives.roots[1].type]
        self._report = report
        self._scratch = scratch
        self._nodes = nodes
        self._edges = edges
        self._visibility = Visibility(schema, nodes, edges, positives)
        # The training split's positives and their request, which a live dataset repeats in later epochs.
        self.training_request: tuple[I64, PartnerRequest] | None = None

    def draw(self) -> list[Drawn]:
        """The partners of all positives that get any."""
        names = self._positives.split_names
        rules = sorted(self._rules_by_split().items(), key=lambda item: names[item[0]])
        return [
            self._draw(rule, split) for split, rule in rules if rule.count and names[split] in self._positives.counts
        ]

    def _rules_by_split(self) -> dict[int, NegativeRule]:
        splits = Splits(self._positives.split_names, self._positives.splits)
        rules = {}
        for name, rule in self._schema.samples.negative_rules.items():
            if name is None:
                return dict.fromkeys(range(len(splits.names)), rule)
            code = splits.code_of(name)
            if code is None or code in rules:
                problem = f"there is no split {quoted(name)}" if code is None else "names a split twice"
                message = f"{problem}; the splits are {listed(splits.names)}"
                raise self._schema.error(("samples", "negatives", name), message)
            rules[code] = rule
        return rules

    def _create_request(self, rule: NegativeRule, split: int) -> tuple[I64, PartnerRequest]:
        """Return the positives of `split`, in an order that their rows' does not change, and what they ask for."""
        positives = self._positives
        rows = np.flatnonzero(positives.splits == split)
        rows = rows[np.argsort(positives.keys[rows])]
        scope = LinkScope(self._schema, self._nodes, self._edges, positives, split)
        candidates, candidate_counts = scope.list_candidates()
        request = PartnerRequest(
            count=rule.count,
            keys=PairKeys(*self._schema.root_types),
            links=Links.from_pairs(scope.list_links(), self._scratch),
            firsts=positives.roots[0].nodes.keys[rows],
            times=None if positives.times is None else positives.times[rows],
            seeds=mix(positives.keys[rows] ^ hash_one(f"negatives {self._schema.sampling.random_seed}")),
            candidates=candidates,
            existing=candidate_counts[rows],
        )
        return rows, replace(request, pool=self._pool(rule, request, split))

    def _pool(self, rule: NegativeRule, request: PartnerRequest, split: int) -> Pool | None:
        if rule.strategy == "uniform":
            return None
        links = self._visibility.known_links(Audience.TRAINING if split == self._positives.train else Audience.HELD_OUT)
        hashes = hash_texts(self._second_nodes.id_texts)
        if rule.strategy == "degree":
            return pools.by_degree(links, hashes, request.times, len(request.firsts))
        assert request.times is not None
        return pools.historical(links, hashes, request.firsts, request.times)

    def _draw(self, rule: NegativeRule, split: int) -> Drawn:
        rows, request = self._create_request(rule, split)
        if split == self._positives.train:
            self.training_request = rows, request
        if rule.count >= len(request.candidates):
            self._refuse(rows, rule)
        draw = PartnerDraw(request)
        partners = draw.draw()
        is_short = (partners == NONE).any(axis=1)
        has_all_nodes = request.times is None or request.existing == len(request.candidates)
        self._refuse(rows[is_short & has_all_nodes], rule)

        split_name = self._positives.split_names[split]
        missing = int((partners == NONE).sum())
        if missing:
            links = counted(is_short.sum(), "link")
            cause = f"too few nodes exist at the time of {links}"
            self._report.note(f"{split_name}: {counted(missing, 'negative')} not drawn: {cause}")
        if request.pool and (filled := partners.size - missing - draw.pooled):
            shortage = "earlier partners" if rule.strategy == "historical" else "nodes with edges"
            share = f"{filled:,} of its {partners.size - missing:,} negatives"
            self._report.note(f"{split_name}: {share} were drawn uniformly, as there are too few {shortage}")
        return Drawn(rows, partners)

    def _refuse(self, rows: I64, rule: NegativeRule) -> None:
        complaint = f"has fewer than {rule.count} nodes that it is not linked to"
        column = self._schema.root_columns[0]
        first_roots = self._positives.columns[column]
        assert isinstance(first_roots, Texts)
        self._table.flag(TOO_FEW_NEGATIVES, column, np.sort(rows), first_roots, complaint)
        self._report.raise_problems()
