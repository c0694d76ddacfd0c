"""Which two columns of a table are the ends of its edges."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations

from graphetl.inference import words
from graphetl.inference.columns import Column

Ends = tuple[Column, Column]  # the source, then the target

_FIRST_COLUMNS = 4  # where no name tells, the ends are among these
_SHARED_LETTERS = 3  # as in follower and followee
_MIRRORED_SHARE = 0.9
_COMPARED_ROWS = 200_000
_FEWEST_IN_DICTIONARY = 10
_FEWEST_MIRRORED = 20
_FEWEST_APART = 100  # rows, before it means something that no id is at both ends


def named_ends(columns: Mapping[str, Column]) -> Ends | None:
    """Those that the header states, or names as a source and a target, or numbers as twins."""
    in_order = list(columns.values())
    stated = {column.stated_type: column for column in in_order}
    if "start_id" in stated and "end_id" in stated:
        return stated["start_id"], stated["end_id"]
    if "node1_id" in columns and "node2_id" in columns:  # in AGL, messages flow to the first
        return columns["node2_id"], columns["node1_id"]
    return max(named_pairs(in_order), key=_variety, default=None)


def named_pairs(columns: list[Column]) -> list[Ends]:
    """All pairs whose names go together, as `From Bank` and `To Bank` do, and `Account` and `Account.1`."""
    candidates = [own for own in columns if own.can_be_id and words.TIME_WORDS.isdisjoint(own.said.words)]
    directed = _source_and_target(candidates)
    pairs = [*filter(None, [directed]), *_twins(candidates, first_two=columns[:2], is_edge_table=bool(directed))]
    return [pair for pair in pairs if all(end.is_id or not end.said.noun for end in pair) or _variety(pair)]


def _variety(pair: Ends) -> int:
    return min(len(end.values) for end in pair) if any(end.is_varied for end in pair) else 0


def _source_and_target(columns: list[Column]) -> Ends | None:
    """Of `src_id` and `src_port`, the id wins. A bare `start` and `end` are more often positions."""
    ends = [column for column in columns if column.said.end and column.name.lower() not in ("start", "end")]
    ends.sort(key=lambda column: (not column.is_id, bool(column.said.noun)))
    sources = [column for column in ends if column.said.end == "source"]
    targets = [column for column in ends if column.said.end == "target"]
    return (sources[0], targets[0]) if sources and targets else None


def _twins(columns: list[Column], first_two: list[Column], is_edge_table: bool) -> Iterator[Ends]:
    """As id_1 and id_2, or drug1 and drug2. Features are numbered too, but are not ids and do not stand first."""
    by_name = defaultdict(list)
    for column in columns:
        by_name[tuple(word for word in column.said.words if word != column.said.place)].append(column)
    for twins in by_name.values():
        if len(twins) == 2 and twins[1].said.place and (twins[0].said.thing or twins[0].said.place):
            names_things = is_edge_table and not words.THINGS.isdisjoint(twins[0].said.noun)
            if twins[0].is_id or twins == first_two or names_things:
                yield twins[0], twins[1]


def likely_ends(columns: list[Column]) -> Ends | None:
    """Where no name tells: the first two that share values, as a head and a tail do, or else the first two."""
    pairs = list(combinations([own for own in columns[:_FIRST_COLUMNS] if own.can_be_id and own.is_varied], 2))
    pairs = [pair for pair in pairs if not is_dictionary(pair)]
    sharing = [pair for pair in pairs if pair[0].is_distinctive and pair[0].share_in(pair[1].values)]
    is_triple = len(columns) == 3 and columns[0].kind == columns[2].kind != columns[1].kind and not columns[1].is_id
    return next(iter(sharing or (pairs[1:] if is_triple else []) or pairs), None)


def is_dictionary(pair: Ends) -> bool:
    """Whether the second column only gives each value of the first another name."""
    first, second = pair
    is_one_to_one = all(_FEWEST_IN_DICTIONARY <= len(own.values) == len(own.filled) for own in pair)
    return is_one_to_one and (first.kind != second.kind or not second.share_in(first.values))


def are_of_one_type(ends: Ends) -> bool | None:
    """Whether two ends that no table lists name the same nodes. None if nothing tells."""
    source, target = ends
    if source.is_distinctive and target.is_distinctive and target.share_in(source.values):
        return True
    nouns = ["".join(end.said.noun) for end in ends]
    if nouns[0][:_SHARED_LETTERS] == nouns[1][:_SHARED_LETTERS] != "":
        return True
    if source.is_distinctive and target.is_distinctive and len(source.cells) >= _FEWEST_APART:
        return False
    if all(len(noun) > 2 for noun in nouns) and not (source.said.is_role or target.said.is_role):
        return False
    return True if len(source.cells) >= _FEWEST_MIRRORED and mirrored_share(ends) > _MIRRORED_SHARE else None


def mirrored_share(ends: Ends) -> float:
    """About which share of the edges is also there the other way round. A loop does not count."""
    source, target = (end.cells for end in ends)
    is_link = source != target
    links = (source + "\0" + target).filter(is_link)
    mirrors = (target + "\0" + source).filter(is_link).head(_COMPARED_ROWS).unique()
    return float(mirrors.is_in(links.implode()).sum()) / max(len(mirrors), 1)
