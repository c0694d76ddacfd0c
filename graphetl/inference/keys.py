"""Step 2, first half: find each table's own key. What the file states counts first, then names, and then values."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from graphetl.inference import words
from graphetl.inference.columns import MOST, Column
from graphetl.inference.entities import SAME_NAME, Entity
from graphetl.inference.tables import Table

_MOST_SAMPLE_COLUMNS = 5  # a train.csv with more has features, and so holds the nodes
_MENTIONING_COLUMNS = 8  # of a table, beside those that are named as ids
_ID_LIKE_IN_FACTS = 3  # a table with so many ids has its own, or else two ends and something more


class _Evidence(IntEnum):
    """Why a column is taken for a key. The stronger claim to a set of ids wins."""

    VALUES = 0  # it stands first, and no value repeats
    LIKE_TABLE = 1  # resultId in sprint_results
    AS_TABLE = 2  # id, or raceId in races
    STATED = 3


class _Claim(NamedTuple):
    table: Table
    key: Column
    evidence: _Evidence


def table_noun(table: Table) -> words.Noun:
    """What a table's name says that its rows are."""
    return words.noun_of(word for word in words.words_of(table.name) if word not in words.SPLITS)


def is_named_for_samples(table: Table) -> bool:
    """Whether it is called as tables of labels are, or has AGL's column for a sample's id."""
    if "seed" in table.columns or words.says(table.name, words.SAMPLE_FILE):
        return True
    is_split = not table_noun(table) and not words.says(table.name, words.NODE_FILE | words.EDGE_FILE)
    is_narrow = len(table.columns) <= _MOST_SAMPLE_COLUMNS
    return is_split and is_narrow and any(words.label_rank(name) is not None for name in table.columns)


def find_entities(tables: Sequence[Table]) -> list[Entity]:
    """A node type for each table that has a key of its own, in the order of the tables."""
    claims = [claim for table in tables if (claim := _claim_of(table))]
    claims.sort(
        key=lambda claim: (not is_named_for_samples(claim.table), claim.evidence, len(claim.table)), reverse=True
    )
    entities: list[Entity] = []
    for claim in claims:
        others = [table for table in tables if table is not claim.table]
        if not any(_is_foreign(claim, entity) for entity in entities) and _holds(claim, others):
            name = words.unused_name(_type_name(claim, others), [entity.name for entity in entities])
            noun = () if name == "node" else table_noun(claim.table)
            entities.append(Entity(name, noun, claim.table, _key_in_use(claim, others)))
    return sorted(entities, key=lambda entity: tables.index(entity.table))


def _claim_of(table: Table) -> _Claim | None:
    ends = table.ends or ()
    columns = [column for column in table if column not in ends and column.can_be_id]
    noun = table_noun(table)
    ids = [column for column in columns if column.is_id]
    for column in ids:
        if column.stated_type == "id":
            return _Claim(table, column, _Evidence.STATED)
    for column in ids:
        is_as_table = not (column.said.noun or column.said.place) or words.likeness(column.said.noun, noun) == 3
        has_few_repeats = column is columns[0] and not ends and 2 * len(column.values) > len(table)
        if is_as_table and not column.said.end and (column.is_unique or has_few_repeats):
            return _Claim(table, column, _Evidence.AS_TABLE)
    # `customer` may stand first in customers.csv, and `Account Number` anywhere. But `rating` is no key of ratings.csv.
    named = [own for own in columns[:_MENTIONING_COLUMNS] if words.likeness(own.said.noun, noun) == 3 and not own.is_id]
    ids += [own for own in named if own is next(iter(table)) or own.said.thing != own.said.words]
    for column in ids:
        is_like_table = words.likeness(noun, column.said.noun) == 2 or words.likeness(column.said.noun, noun)
        if is_like_table and column.is_unique:
            return _Claim(table, column, _Evidence.LIKE_TABLE)
    first = ids[0] if len(ids) == 1 and ids[0].is_unique else next(iter(table))
    return _Claim(table, first, _Evidence.VALUES) if first in columns and first.is_unique else None


def _is_foreign(claim: _Claim, entity: Entity) -> bool:
    """Whether the column names the rows of a table that has a stronger claim."""
    table, key, evidence = claim
    assert entity.table is not None
    if evidence == _Evidence.STATED or table.files == entity.table.files or entity.share_of(key) < MOST:
        return False
    if evidence == _Evidence.LIKE_TABLE and sum(column.is_id for column in table) >= _ID_LIKE_IN_FACTS:
        return False  # the number of a fact, as sprint_results has beside results
    is_same_thing = table_noun(table) == entity.noun and not table.ends  # users and user_features
    if key.said.noun:
        return is_same_thing or (entity.likeness(key) >= SAME_NAME and evidence < _Evidence.AS_TABLE)
    return is_same_thing or (evidence == _Evidence.VALUES and key.is_distinctive)


def _holds(claim: _Claim, others: Sequence[Table]) -> bool:
    """In a short list of edges or labels, the first column may be unique by chance. So a weak claim needs support."""
    table, key, evidence = claim
    if is_named_for_samples(table):  # unless it is the table of the biologists' samples, or of a school's classes
        return bool(key.said.noun) and evidence >= _Evidence.AS_TABLE and _is_mentioned_by_name(claim, others)
    if evidence > _Evidence.VALUES or words.says(table.name, words.NODE_FILE):
        return True
    if words.says(table.name, words.EDGE_FILE) or table.ends:
        return key.is_id and bool(table.ends)
    id_count = sum(column.is_id for column in table)
    if key.is_id and id_count != 2:
        return True
    return _is_mentioned_by_name(claim, others) or _is_mentioned_by_values(key, others)


def _key_in_use(claim: _Claim, others: Sequence[Table]) -> Column:
    """Where other tables name the rows only by a second unique column, such as an email address, it is that one."""
    spare_keys = [own for own in list(claim.table)[:_MENTIONING_COLUMNS] if own.is_unique and own.is_distinctive]
    spare_keys = [own for own in spare_keys if own is not claim.key and _is_mentioned_by_values(own, others)]
    if not spare_keys or claim.evidence == _Evidence.STATED or _is_mentioned_by_name(claim, others):
        return claim.key
    return claim.key if claim.key.is_distinctive and _is_mentioned_by_values(claim.key, others) else spare_keys[0]


def _possible_mentions(tables: Sequence[Table]) -> list[Column]:
    return [
        column
        for table in tables
        for position, column in enumerate(table)
        if column.can_be_id and (column.is_id or position < _MENTIONING_COLUMNS)
    ]


def _is_mentioned_by_name(claim: _Claim, others: Sequence[Table]) -> bool:
    """A table that has more rows and these ids as a key of its own does not count."""
    entity = Entity("", table_noun(claim.table), claim.table, claim.key)
    return any(
        entity.likeness(column) >= SAME_NAME
        and entity.share_of(column) >= MOST
        and not (column.is_unique and words.likeness(column.said.noun, table_noun(table)) == 3)
        for table in others
        for column in _possible_mentions([table])
    )


def _is_mentioned_by_values(key: Column, others: Sequence[Table]) -> bool:
    """Small numbers count only under a name that is no more than an id's, or under none."""
    return any(
        (key.is_distinctive or not column.said.noun) and column.share_in(key.values) >= MOST
        for column in _possible_mentions([table for table in others if not is_named_for_samples(table)])
        if len(column.values) > 1
    )


def _type_name(claim: _Claim, others: Sequence[Table]) -> str:
    """The key's name has the singular that the table's may lack."""
    table, key, _ = claim
    is_only_node_table = not any(words.says(other.name, words.NODE_FILE) for other in others)
    if words.says(table.name, words.NODE_FILE) and is_only_node_table and not key.said.noun:
        return "node"
    if key.is_id and key.said.noun and (not table_noun(table) or key.said.noun == table_noun(table)):
        return words.type_name(key.said.thing)
    return words.type_name(word for word in words.words_of(table.name) if word not in words.SPLITS)
