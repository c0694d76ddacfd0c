"""Random jobs, and a plain sampler that says what their samples must hold.

Every choice lists its simplest outcome first. Hypothesis shrinks towards that, so a failing job ends up small.
"""

import random
from collections import Counter

from support import Sample

BIG = 2**53  # float64 cannot tell the times apart
WORDS = ["red", "green", "blüe"]

# Each filter, in SQL and in Python. e is the edge, n the neighbour, s the sample and p the previous edge.
FILTERS = {
    "edge.w >= 2": lambda e, n, s, p: e["w"] >= 2,
    "edge.word IN ('red', 'blüe') AND NOT neighbor.age = 1": lambda e, n, s, p: e["word"] != "green" and n["age"] != 1,
    "edge.w * 2 + 1 > 6 OR edge.w % 2 = 0": lambda e, n, s, p: e["w"] * 2 + 1 > 6 or e["w"] % 2 == 0,
    "edge.w / 2 > 0.7": lambda e, n, s, p: e["w"] / 2 > 0.7,
    f"edge.big != {BIG + 1}": lambda e, n, s, p: e["big"] != BIG + 1,
    "edge.w <= sample.cap": lambda e, n, s, p: e["w"] <= s["cap"],
    "neighbor.age < sample.cap OR edge.word = 'red'": lambda e, n, s, p: n["age"] < s["cap"] or e["word"] == "red",
    "edge.big < previous.big": lambda e, n, s, p: e["big"] < p["big"],
    "edge.word = previous.word OR edge.w > sample.cap": lambda e, n, s, p: e["word"] == p["word"] or e["w"] > s["cap"],
}

NODE_IDS = ["a", "b", "7", "007", "0", "10", "1:", "NA", "é", "x" * 11, "x" * 12, "123456789012345678901"]
INTEGERS = [0, 1, -1, 127, 128, 300, 2**28, 2**62, -(2**63)]
DTYPES = {
    "dense": ["float32", "float64", "int64", "string"],
    "sparse_kv": ["float32", "float64", "int64"],
    "sparse_k": ["int64", "string"],
}


def chance(rng, tenths):
    """True in so many tenths of all cases. It shrinks to False."""
    return rng.randrange(10) >= 10 - tenths


def some(rng, least, most, odds):
    """The numbers of some items. Past `least`, the odds of one more are `odds` to 1.

    No count is drawn beforehand, so Hypothesis can delete any one item and keep the others.
    """
    for number in range(most):
        if number >= least and rng.randint(0, odds) == 0:
            return
        yield number


def subset(rng, items):
    """At least one of the items, in any order."""
    left = list(items)
    return [left.pop(rng.randrange(len(left))) for _ in some(rng, 1, len(left), odds=3)]


def row_generator(rng):
    """A plain generator for one row's cells. A choice for each cell would be slow, and too many for Hypothesis."""
    return random.Random(rng.randrange(4096))


def random_features(rng):
    """The keys of up to two features, by name."""
    features = {}
    for number in some(rng, 0, 2, odds=2):
        layout = rng.choice(list(DTYPES))
        dtype = rng.choice(DTYPES[layout])
        dim = rng.randint(1, 3) if layout == "dense" else 300
        features[f"f{number}"] = {"type": layout, "dtype": dtype, "dim": dim}
    return features


def random_value(rng, dtype):
    if dtype == "int64":
        return rng.choice(INTEGERS)
    if dtype == "string":
        return rng.choice(WORDS)
    return rng.randint(-80, 80) / 8


def random_cell(rng, feature):
    """A feature's cell as text, and the values that it stands for."""
    if feature["type"] == "dense":
        values = [random_value(rng, feature["dtype"]) for _ in range(feature["dim"])]
        return " ".join(map(str, values)), tuple(values)
    keys = rng.sample(range(feature["dim"]), rng.randint(0, 3))
    if feature["type"] == "sparse_kv":
        pairs = tuple((key, random_value(rng, feature["dtype"])) for key in keys)
        return " ".join(f"{key}:{value}" for key, value in pairs), pairs
    if feature["dtype"] == "string":
        keys = [WORDS[key % 3] for key in keys]
    return " ".join(map(str, keys)), tuple(keys)


def feature_cells(rng, features):
    """One row's cell for each feature, and under "features" what a sample must hold for them."""
    cells = {"features": ()}
    for name, feature in features.items():
        cells[name], values = random_cell(rng, feature)
        cells["features"] += ((name, values),)
    return cells


def mirrored(edge):
    return edge | {"src": edge["dst"], "dst": edge["src"]}


def both_ways(edges, node_ids, is_timed):
    """An undirected type's edges: those listed, and each mirror that no listed edge stands for."""

    def key(edge):
        return node_ids.index(edge["src"]), edge["t"] if is_timed else 0, edge["dst"]

    listed = Counter(map(key, edges))
    mirrors = []
    for mirror in map(mirrored, edges):
        listed[key(mirror)] -= 1
        if listed[key(mirror)] < 0:
            mirrors.append(mirror)
    return sorted(edges + mirrors, key=key)


def sample_rows(sample, level):
    """A sample's rows in its table, with its roots in the columns `a` and `b`."""
    roots = [node for _, node in sample["roots"]]
    if level == "group":
        return [sample | {"a": node, "b": "-"} for node in roots]
    return [sample | {"a": " ".join(roots) if level == "graph" else roots[0], "b": roots[-1]}]


class Job:
    """A random schema with its tables. `rng` is a `random.Random`, or one from Hypothesis's `st.randoms`."""

    def __init__(self, rng):
        self.rng = rng
        self.schema = {"nodes": {}, "edges": {}}
        self.nodes = {}  # by type, then by id
        self.edges = {}  # by type, mirrors included, in the order that breaks ties
        self.types = {}  # each edge type's table, source type and target type
        self.samples = []
        self.paths = []  # of the tables

    def write(self, project):
        """Make up the job, and write it to the project's folder."""
        self.project = project
        for number in some(self.rng, 1, 3, odds=2):
            self._add_nodes("uvw"[number])
        for number in some(self.rng, 1, 3, odds=2):
            self._add_edges(f"e{number}")
        self._add_samples()
        self._add_sampling()
        project.use(self.schema)
        return self

    def describe(self):
        """The schema and the tables, as they were written."""
        files = [self.project.schema_file, *self.paths]
        return "\n".join(f"# {file.name}\n{file.read_text('utf-8')}" for file in files)

    def _table(self, name, rows, header):
        """Write these columns of the rows. Returns the file's name."""
        content = [{column: row[column] for column in header} for row in rows] or ",".join(header) + "\n"
        self.paths.append(self.project.file(f"{name}.csv", content))
        return f"{name}.csv"

    def _random_node(self, node_type):
        return self.rng.choice(list(self.nodes[node_type]))

    def _add_nodes(self, node_type):
        rng = self.rng
        features = random_features(rng)
        keys = {"id": "id", "attributes": {"age": "int64"}, "features": features}
        if chance(rng, 3):
            keys["time"] = "t"
        nodes = self.nodes[node_type] = {}
        for _ in some(rng, 1, 7, odds=5):
            node = rng.choice([node for node in NODE_IDS if node not in nodes])
            cells = row_generator(rng)
            nodes[node] = {"id": node, "age": cells.randint(0, 3), "t": cells.randint(0, 7)}
            nodes[node] |= feature_cells(cells, features)
        keys["path"] = self._table(node_type, nodes.values(), ["id", "age", "t", *features])
        self.schema["nodes"][node_type] = keys

    def _random_edge(self, source, target, features):
        ends = {"src": self._random_node(source), "dst": self._random_node(target)}
        cells = row_generator(self.rng)
        attributes = {"w": cells.randint(0, 4), "word": cells.choice(WORDS), "big": BIG + cells.randint(0, 3)}
        return ends | attributes | {"t": cells.randint(0, 9)} | feature_cells(cells, features)

    def _add_edges(self, name):
        rng = self.rng
        source = rng.choice(list(self.nodes))
        target = rng.choice(list(self.nodes))
        features = random_features(rng)
        keys = {
            "source": {"type": source, "column": "src"},
            "target": {"type": target, "column": "dst"},
            "attributes": {"w": "int64", "word": "string", "big": "int64"},
            "features": features,
        }
        keys |= {"id": "id"} if chance(rng, 6) else {}
        keys |= {"time": "t"} if chance(rng, 5) else {"static": True}
        is_undirected = chance(rng, 4) and source == target
        has_reverse = chance(rng, 6) and not is_undirected

        odds = rng.choice([3, 25, 25])  # of a table that is nearly empty, or a fuller one
        edges = [{"id": f"{name}-{i}"} | self._random_edge(source, target, features) for i in some(rng, 0, 40, odds)]
        keys["path"] = self._table(name, edges, ["id", "src", "dst", "w", "word", "big", "t", *features])
        if "id" not in keys:
            edges = [edge | {"id": None} for edge in edges]
        if is_undirected:
            keys["undirected"] = True
            edges = both_ways(edges, list(self.nodes[source]), "time" in keys)
        self.edges[name] = edges
        self.types[name] = (name, source, target)
        if has_reverse:
            reverse = keys["reverse"] = f"{name}r"
            self.edges[reverse] = [mirrored(edge) for edge in edges]
            self.types[reverse] = (name, target, source)
        self.schema["edges"][name] = keys

    def _add_samples(self):
        rng = self.rng
        level = rng.choice(["node", "link", "link", "group", "graph"])
        edge_type = rng.choice(list(self.types))
        _, source, target = self.types[edge_type]
        keys = {"level": level, "id": "id", "attributes": {"cap": "int64"}, "split": {"column": "fold"}}
        keys |= {"time": "t"} if chance(rng, 5) else {}
        if level == "link":
            self.root_types = [source, target]
            keys["roots"] = [{"type": source, "column": "a"}, {"type": target, "column": "b"}]
            keys["merge"] = not chance(rng, 3)
            keys["keep_target_edges"] = rng.choice([False, False, False, True, [rng.choice(list(self.types))]])
            keys |= {"edge": edge_type} if chance(rng, 6) else {}
        else:
            self.root_types = [target]
            keys["root"] = {"type": target, "column": "a"}
        self.samples = [self._random_sample(number, level) for number in some(rng, 1, 6, odds=4)]
        rows = [row for sample in self.samples for row in sample_rows(sample, level)]
        keys["path"] = self._table("samples", rows, ["id", "a", "b", "cap", "t", "fold"])
        self.schema["samples"] = keys

    def _random_sample(self, number, level):
        if level in ("group", "graph"):
            (root_type,) = self.root_types
            roots = [(root_type, node) for node in subset(self.rng, self.nodes[root_type])]
        else:
            roots = [(root_type, self._random_node(root_type)) for root_type in self.root_types]
        cells = row_generator(self.rng)
        root_times = [self.nodes[root_type][node]["t"] for root_type, node in roots]
        is_held_out = chance(self.rng, 5) and number > 0
        return {
            "id": f"s{number}",
            "cap": cells.randint(0, 4),
            "t": max(cells.randint(2, 11), *root_times),
            "fold": "test" if is_held_out else "train",
            "roots": roots,
        }

    def _random_hop(self, filters):
        """Its result is left to chance if the job is `random`, and is certain otherwise."""
        rng = self.rng
        method = rng.choice(["uniform", "weighted"] if self.random else ["uniform", "weighted", "topk"])
        fanout = rng.choice([1, 2, 3] if self.random or method == "topk" else ["all", 99])
        hop = {"method": method, "fanout": fanout}
        if method == "topk":
            sort_keys = ["w", "word", "big", "neighbor.age"]
            if all("time" in keys for keys in self.schema["edges"].values()):
                sort_keys += ["t", "t"]
            hop |= {"by": rng.choice(sort_keys), "descending": chance(rng, 5)}
        elif method == "weighted":
            hop["by"] = "w"
        if self.random and chance(rng, 3):
            hop["replace"] = True
        if chance(rng, 5):
            hop["where"] = rng.choice(filters)
        return hop

    def _random_hops(self):
        """Either any rules whose result is certain, or one random rule for all hops."""
        rng = self.rng
        first_filters = [text for text in FILTERS if "previous" not in text]
        repeated = self._random_hop(first_filters) if self.random or chance(rng, 3) else None
        hops = []
        reached = set(self.root_types)
        for number in some(rng, 0, 3, odds=4):
            names = [name for name, (_, _, target) in self.types.items() if target in reached]
            if not names:
                break
            hop = dict(repeated or self._random_hop(list(FILTERS) if number else first_filters))
            if not repeated and chance(rng, 4):
                names = hop["edges"] = subset(rng, names)
            hops.append(hop)
            reached = {self.types[name][1] for name in names}
        return hops

    def _add_sampling(self):
        rng = self.rng
        self.random = chance(rng, 3)
        keep = "sampled" if self.random else rng.choice(["sampled", "sampled", "induced", "ends"])
        sampling = self.schema["sampling"] = {"keep": keep, "random_seed": rng.randint(0, 9)}
        has_times = any("time" in keys for group in ("nodes", "edges") for keys in self.schema[group].values())
        if has_times and "time" in self.schema["samples"] and chance(rng, 5):
            sampling["window"] = rng.randint(1, 6)
        sampling["hops"] = self._random_hops()

    def is_kept(self, table):
        kept = self.schema["samples"]["keep_target_edges"]
        return kept if isinstance(kept, bool) else table in [self.types[name][0] for name in kept]

    def is_held_out_event(self, table, ends, time):
        """A timed edge is that of the samples at its time; a predicted one, of its pair's latest sample until then."""
        is_predicted = table == self.types[self.schema["samples"].get("edge", table)][0]
        own = [
            s
            for s in self.samples
            if sorted(s["roots"]) == ends and (s["t"] == time or (is_predicted and s["t"] < time))
        ]
        return any(s["fold"] != "train" and s["t"] == max(other["t"] for other in own) for s in own)

    def visible(self, sample, name, edge):
        table, source, target = self.types[name]
        spec, window = self.schema["samples"], self.schema["sampling"].get("window", 99)
        times = [edge["t"]] * ("time" in self.schema["edges"][table])
        cut_off = bool(times) and "time" in spec
        times += [self.nodes[source][edge["src"]]["t"]] * ("time" in self.schema["nodes"][source])
        if "time" in spec and times and (max(times) >= sample["t"] or times[0] < sample["t"] - window):
            return False
        if spec["level"] != "link" or self.is_kept(table):
            return True
        ends = sorted([(source, edge["src"]), (target, edge["dst"])])
        if cut_off:
            return sample["fold"] != "train" or not self.is_held_out_event(table, ends, edge["t"])
        return ends not in [
            sorted(other["roots"]) for other in self.samples if other is sample or other["fold"] != "train"
        ]

    def choose(self, hop, name, candidates, actual):
        if hop["method"] == "weighted":
            candidates = [edge for edge in candidates if edge["w"] > 0]
        if hop["method"] == "topk":
            by, neighbours = hop["by"], self.nodes[self.types[name][1]]
            ranked = sorted(
                candidates, key=lambda e: neighbours[e["src"]]["age"] if "." in by else e[by], reverse=hop["descending"]
            )
            return ranked[: hop["fanout"]]
        if not self.random:
            return candidates
        left, chosen = Counter(actual.edges[name]), []  # a random draw is right if it has the size that it should
        for edge in candidates:
            left[identity(edge)] -= 1
            chosen += [edge] * (left[identity(edge)] >= 0)
        most = min(hop["fanout"], len(candidates))
        assert (min(most, 1) if hop.get("replace") else most) <= len(chosen) <= most
        return chosen

    def expected(self, sample, roots, actual):
        sampling, seen, chosen = self.schema["sampling"], dict.fromkeys(roots), {name: {} for name in self.edges}
        frontier = {node: [None] for node in roots}
        for hop in sampling["hops"]:
            passes, reached = FILTERS.get(hop.get("where"), lambda *_: True), {}
            for (kind, node), arrivals in frontier.items():
                for name in hop.get("edges", self.edges):
                    _, source, target = self.types[name]
                    candidates = [
                        edge
                        for edge in self.edges[name]
                        if (target, edge["dst"]) == (kind, node) and self.visible(sample, name, edge)
                        if any(passes(edge, self.nodes[source][edge["src"]], sample, last) for last in arrivals)
                    ]
                    for edge in self.choose(hop, name, candidates, actual):
                        chosen[name][id(edge)] = edge
                        reached.setdefault((source, edge["src"]), []).append(edge)
            frontier, seen = reached, seen | reached
        edges = {name: list(found.values()) for name, found in chosen.items()}
        if sampling["keep"] == "ends":
            seen, edges = {*roots, *frontier}, dict.fromkeys(edges, ())
        elif sampling["keep"] == "induced":
            edges = {
                name: [
                    e
                    for e in self.edges[name]
                    if {(a, e["src"]), (b, e["dst"])} <= set(seen) and self.visible(sample, name, e)
                ]
                for name, (_, a, b) in self.types.items()
            }
        return Sample(
            {
                kind: {node: rows[node]["features"] for k, node in seen if k == kind}
                for kind, rows in self.nodes.items()
            },
            {name: Counter(map(identity, found)) for name, found in edges.items()},
            {kind: [node for k, node in roots if k == kind] for kind, _ in roots},
        )


def identity(edge):
    return edge["src"], edge["dst"], edge["id"], edge["features"]
