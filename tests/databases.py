"""Random shops as relational tables, and what DuckDB and a plain walk say that their samples must hold."""

import math
from collections import Counter
from datetime import date, timedelta

import duckdb

from reference import chance, row_generator, some

LABELS = [
    "COUNT(*)",
    "COUNT(*) = 0",
    "SUM(amount)",
    "MAX(CAST(amount > 2 AS INT))",
    "AVG(amount * 2)",
    "COALESCE(MIN(amount), -1) + COUNT(amount)",
    "COUNT(DISTINCT product)",
    "COUNT(*) FILTER (WHERE amount > 1 AND product IS NOT NULL)",
    "BOOL_AND(amount > 1)",
    "SUM(amount / 4) / COUNT(*)",
]
REFERENCES = {
    "user": {"inviter": "user"},
    "product": {},
    "sale": {"buyer": "user", "gift_for": "user", "product": "product"},
    "item": {"sale": "sale"},
}
COLUMNS = {
    "user": ["id", "t", "inviter"],
    "product": ["id", "t"],
    "sale": ["id", "t", "buyer", "gift_for", "product", "amount"],
    "item": ["sale", "amount"],
}


class Database:
    """Its ids are small numbers that overlap between the tables. Times are days, written as steps or as dates."""

    def __init__(self, rng, project):
        self.rng = rng
        self.has_dates = chance(rng, 5)
        self.offset = rng.choice([0, -1, 2])
        self.rows = {}
        for name, most in (("user", 5), ("product", 3), ("sale", 25), ("item", 12)):
            self.rows[name] = [self._row(name, number) for number in some(rng, 1, most, odds=12)]
        for row in self.rows["user"]:
            row["inviter"] = rng.choice([None, *range(len(self.rows["user"]))])
        for name, rows in self.rows.items():
            cells = [{key: self.day(row[key]) if key == "t" else row[key] for key in COLUMNS[name]} for row in rows]
            project.file(f"{name}.csv", cells)
        for row in self.rows["item"]:
            row["t"] = self.rows["sale"][row["sale"]]["t"] + self.offset

        self.forecast = {
            "start": rng.randint(0, 4),
            "every": rng.randint(1, 4),
            "end": rng.choice([None, 12]),
            "horizon": rng.randint(1, 4),
            "active": rng.choice([None, 1, 4]),
            "via": rng.choice(["buyer", "gift_for"]),
            "label": rng.choice(LABELS),
        }
        self.boundary = rng.choice([None, 8])
        self.window = rng.choice([None, 3])
        self.hops = [self._hop() for _ in some(rng, 1, 3, odds=3)]
        self.hops[0][f"sale_{self.forecast['via']}"] = rng.choice([1, 2, "all"])
        project.use(self.schema())

    def _row(self, name, number):
        cells = row_generator(self.rng)
        row = {
            "id": number,
            "t": cells.randint(0, 14 if name == "sale" else 5),
            "amount": cells.choice([None, 1, 2, 3, 4]),
        }
        for column, target in REFERENCES[name].items() if name != "user" else ():
            empty = [] if name == "item" else [None]
            row[column] = cells.choice([*empty, *range(len(self.rows[target]))])
        return row

    def _hop(self):
        """Every hop follows both ways between users, so that it always has something to follow."""
        names = [
            f"{prefix}{name}_{column}" for name in REFERENCES for column in REFERENCES[name] for prefix in ("", "rev_")
        ]
        cells = row_generator(self.rng)
        return {name: cells.choice([0, 1, 2, "all"]) for name in names} | {"user_inviter": 1}

    def day(self, number):
        return str(date(2024, 2, 20) + timedelta(number)) if self.has_dates else number

    def days(self, count):
        return f"{count}d" if self.has_dates else count

    def schema(self):
        age = {"age": {"type": "age"}}
        nodes = {
            name: {"path": f"{name}.csv", "id": "id", "time": "t", "references": REFERENCES[name], "features": age}
            for name in REFERENCES
        }
        nodes["sale"]["features"] = {
            "amount": {"fill": 0},
            "age": {"type": "age", "transform": "log1p", "dtype": "float64"},
        }
        nodes["item"]["time"] = {"from": "sale", "offset": self.days(self.offset)}
        del nodes["item"]["id"]
        given = self.forecast
        times = {"start": self.day(given["start"]), "every": self.days(given["every"])}
        times |= {"end": self.day(given["end"])} if given["end"] else {}
        forecast = {"times": times, "events": "sale", "via": given["via"], "label": given["label"]}
        forecast |= {key: self.days(given[key]) for key in ("horizon", "active") if given[key]}
        samples = {"root": {"type": "user"}, "forecast": forecast}
        samples |= {"split": {"before": {"train": self.day(self.boundary)}}} if self.boundary else {}
        sampling = {"hops": [{"fanout": hop, "method": "latest"} for hop in self.hops]}
        sampling |= {"window": self.days(self.window)} if self.window else {}
        return {"nodes": nodes, "samples": samples, "sampling": sampling}

    def labels(self):
        """By user and day, the label and the split."""
        given = self.forecast
        connection = duckdb.connect()
        for name in ("user", "sale"):
            connection.execute(f"CREATE TABLE {name}s ({', '.join(f'{key} INT' for key in COLUMNS[name])})")
            marks = ", ".join("?" * len(COLUMNS[name]))
            connection.executemany(
                f"INSERT INTO {name}s VALUES ({marks})",
                [[row[key] for key in COLUMNS[name]] for row in self.rows[name]],
            )
        end = given["end"] or f"(SELECT MAX(t) FROM sales) + {int(not self.has_dates)} - {given['horizon']}"
        active = f"EXISTS (SELECT 1 FROM sales s WHERE s.{given['via']} = u.id AND s.t < day AND s.t >= day - {given['active']})"
        query = f"""
            SELECT u.id, day, (
                SELECT {given["label"]} FROM sales s
                WHERE s.{given["via"]} = u.id AND s.t >= day AND s.t < day + {given["horizon"]}
            )
            FROM users u, generate_series({given["start"]}, 20, {given["every"]}) AS grid(day)
            WHERE u.t <= day AND day <= {end} AND {active if given["active"] else "true"}
        """
        labels = {}
        for user, day, label in connection.execute(query).fetchall():
            crosses = self.boundary and day < self.boundary < day + given["horizon"]
            if label is not None and not crosses:
                split = "all" if not self.boundary else "train" if day < self.boundary else "test"
                labels[user, day] = (label, split)
        return labels

    def is_default_grid_sparse(self):
        """Return whether the grid has no `end`, and no sale in the horizon of most of its times."""
        given = self.forecast
        times = [row["t"] for row in self.rows["sale"]]
        grid = range(given["start"], max(times) + (not self.has_dates) - given["horizon"] + 1, given["every"])
        empty_count = sum(not any(day <= time < day + given["horizon"] for time in times) for day in grid)
        return not given["end"] and 2 * empty_count > len(grid)

    def _edges_into(self, edge_type, node, day, root):
        """The visible edges as (own time, source), the latest first."""
        name, column = edge_type.removeprefix("rev_").split("_", 1)
        other = REFERENCES[name][column]
        edges = []
        for row in self.rows[name]:
            source, target = [(name, row["id"]), (other, row[column])][:: -1 if edge_type.startswith("rev_") else 1]
            is_recent = not self.window or row["t"] >= day - self.window
            cutoff = day + ((name, row["id"]) == root and row["t"] == day)  # a root sees its own references
            if (
                row[column] is not None
                and target == node
                and is_recent
                and max(row["t"], self.time_of(source)) < cutoff
            ):
                edges.append((row["t"], source))
        return sorted(edges, key=lambda edge: -edge[0])

    def time_of(self, node):
        return self.rows[node[0]][node[1]]["t"]

    def expected(self, user, day):
        """The age of each node of a sample, and its edges."""
        frontier = {("user", user)}
        nodes = set(frontier)
        edges = set()
        for hop in self.hops:
            drawn = {
                (edge_type, source, node)
                for node in frontier
                for edge_type, fanout in hop.items()
                for _, source in self._edges_into(edge_type, node, day, ("user", user))[
                    : None if fanout == "all" else fanout
                ]
            }
            frontier = {source for _, source, _ in drawn}
            nodes |= frontier
            edges |= drawn
        ages = {node: day - self.time_of(node) for node in nodes}
        ages = {node: math.log1p(age) if node[0] == "sale" else age for node, age in ages.items()}
        return ages, Counter((edge_type, source[1], target[1]) for edge_type, source, target in edges)


def found_in(sample):
    """A parsed sample, in the form of `Database.expected`."""
    ages = {(name, int(node)): age for name in sample.nodes for node, (age,) in sample.values("age", name).items()}
    edges = [(name, int(edge[0]), int(edge[1])) for name, found in sample.edges.items() for edge in found.elements()]
    return ages, Counter(edges)
