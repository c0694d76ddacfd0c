"""Write random graphs and databases as people do. `init` recovers each join, or marks it as a guess."""

import datetime
import random
import re

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
import yaml
from hypothesis import settings

from support import cli

THINGS = {
    "user": "users",
    "category": "categories",
    "movie": "movies",
    "store": "stores",
    "address": "addresses",
    "person": "people",
    "warehouse": "warehouses",
    "protein": "proteins",
    "team": "teams",
}
EVENTS = ["visit", "invoice", "review", "shipment"]
RELATIONS = ["follows", "knows", "rated", "binds"]
STYLES = {
    "snake": "_".join,
    "camel": lambda words: words[0] + "".join(word.title() for word in words[1:]),
    "pascal": lambda words: "".join("ID" if word == "id" else word.title() for word in words),
    "spaced": lambda words: " ".join(words).title(),
    "upper": lambda words: "_".join(words).upper(),
    "glued": "".join,
}
ENDS = [(["src"], ["dst"]), (["source"], ["target"]), (["from", "id"], ["to", "id"]), (["id", "1"], ["id", "2"])]


class Written:
    """Tables in one style. `joins` has, for each table and column, the thing that it names."""

    def __init__(self, rng, folder):
        self.rng = rng
        self.folder = folder
        self.spell = STYLES[rng.choice(list(STYLES))]
        self.form = rng.choice(["csv", "csv", "tsv", "parquet", "parts"])
        self.has_text_ids = rng.random() < 0.25
        self.has_bare_keys = rng.random() < 0.5
        self.ids = {}
        self.files = {}  # by thing
        self.joins = {}
        self.plain_joins = set()  # those whose names leave no doubt

    def things(self, thing, plural, more=()):
        first = self.rng.choice([0, 1])
        numbers = range(first, first + self.rng.randrange(15, 60))
        self.ids[thing] = [f"{thing[:3]}{number}" if self.has_text_ids else number for number in numbers]
        count = len(numbers)
        columns = {self.spell(["id"] if self.has_bare_keys else [thing, "id"]): self.ids[thing]}
        name = self.rng.choice([thing, plural])
        for words, target, is_plain in more:
            columns |= self.reference(name, words, target, count, is_plain)
        columns[self.spell(["size"])] = [self.rng.randrange(1, 12) for _ in numbers]  # it overlaps every key
        if thing in EVENTS:
            days = [datetime.date(2024, 1, 1) + datetime.timedelta(self.rng.randrange(300)) for _ in numbers]
            columns[self.spell(["created", "at"])] = days
        self.files[thing] = self.write(name, columns)

    def reference(self, table, words, thing, count, is_plain):
        column = self.spell(words)
        self.joins[table, column] = thing
        if is_plain:
            self.plain_joins.add((table, column))
        return {column: self.rng.choices(self.ids[thing], k=count)}

    def pairs(self, name, ends, things, is_plain):
        count = self.rng.randrange(20, 50)
        columns = {}
        for words, thing in zip(ends, things, strict=True):
            columns |= self.reference(name, words, thing, count, is_plain)
        columns[self.spell(["rating"])] = self.rng.choices(range(1, 6), k=count)
        self.write(name, columns)

    def write(self, name, columns):
        table = pa.table(columns)
        if self.form == "parts":
            (self.folder / name).mkdir()
            pq.write_table(table[:7], self.folder / name / "part-0.parquet")
            pq.write_table(table[7:], self.folder / name / "part-1.parquet")
        elif self.form == "parquet":
            pq.write_table(table, self.folder / f"{name}.parquet")
        else:
            options = pyarrow.csv.WriteOptions(delimiter="\t" if self.form == "tsv" else ",")
            pyarrow.csv.write_csv(table, self.folder / f"{name}.{self.form}", options)
        return name


def random_tables(rng, folder):
    written = Written(rng, folder)
    things = rng.sample(list(THINGS), rng.randrange(1, 5))
    for position, thing in enumerate(things):
        more = [([other, "id"], other, True) for other in things[:position] if rng.random() < 0.3]
        more += [(["parent", "id"], thing, False)] if rng.random() < 0.2 else []
        written.things(thing, THINGS[thing], more)
    if rng.random() < 0.3:  # a type that has no table
        written.ids["device"] = [f"dev{number}" if written.has_text_ids else number for number in range(1, 9)]
        written.pairs("logins", ([things[0], "id"], ["device", "id"]), (things[0], "device"), True)
    for event in rng.sample(EVENTS, rng.randrange(3)):
        more = [([thing, "id"], thing, True) for thing in rng.sample(things, rng.randrange(1, len(things) + 1))]
        role = rng.choice([["owner", "id"], ["client", "id"], ["backup", things[0], "id"], None])
        written.things(event, f"{event}s", more + ([(role, things[0], False)] if role else []))
    for relation in rng.sample(RELATIONS, rng.randrange(1, 3)):
        pair = rng.choices(things, k=2)
        if pair[0] != pair[1] and rng.random() < 0.6:
            written.pairs(relation, [[thing, "id"] for thing in pair], pair, True)
        else:
            written.pairs(relation, rng.choice(ENDS), pair, False)
    return written


def table_of(keys):
    return re.sub(r"\..*", "", keys["path"].rpartition("/")[2])


def joins_of(schema):
    """For each table and column, the table of the type that it names, or else that type's own name."""
    tables = {name: table_of(keys) if "path" in keys else name for name, keys in schema["nodes"].items()}
    joins = {}
    for keys in schema["nodes"].values():
        joins |= {(table_of(keys), column): tables[name] for column, name in keys.get("references", {}).items()}
    for keys in schema.get("edges", {}).values():
        for end in (keys["source"], keys["target"]):
            end = end if isinstance(end, dict) else {"column": end, "type": next(iter(tables))}
            joins[table_of(keys), end["column"]] = tables[end["type"]]
    return joins


@pytest.mark.parametrize("seed", range(2 * settings().max_examples))
def test_every_join_is_right_or_marked(tmp_path, seed):
    written = random_tables(random.Random(seed), tmp_path)
    result = cli("init", tmp_path)
    assert result.code == 0, result.out + result.err
    assert "not used" not in result.err
    assert "on_unknown_node: drop" not in result.out
    schema = yaml.safe_load(result.out)
    found = joins_of(schema)
    for table, column in found.keys() | written.joins.keys():
        thing = written.joins.get((table, column))
        is_right = found.get((table, column)) == written.files.get(thing, thing)
        is_marked = re.search(rf"^guessed: \S*/{table}(\.\w+)?: {column}: ", result.err, re.MULTILINE)
        assert is_right or (is_marked and (table, column) not in written.plain_joins), f"{table}.{column}\n{result.out}"
    for keys in (*schema["nodes"].values(), *schema.get("edges", {}).values()):
        assert {name.lower() for name in keys.get("features") or ()} <= {"size", "rating"}
    timed = {table_of(keys) for keys in schema["nodes"].values() if isinstance(keys.get("time"), str)}
    assert timed == {written.files[event] for event in EVENTS if event in written.files}
