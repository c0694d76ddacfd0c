"""Random jobs whose secret rows can be generated again while all other rows stay.

Secret rows are those that training may not know: future rows, held-out labels and held-out links. Give each new schema
option a random value here.
"""

import random
from itertools import combinations

from support import Project

LAST_TRAINING_TIME = 20
TASKS = ["node", "group", "rows", "forecast", "edges", "edges", "pairs"]
NODE_COUNT = 12


def create_endpoint(node_type, column):
    return {"type": node_type, "column": column}


class SecretJob:
    """Nodes `n` with the edge tables `e` and `f`. The rows of `e` are also the samples, or their events."""

    def __init__(self, seed):
        rng = self.rng = random.Random(seed)
        self.task = rng.choice(TASKS)
        self.is_link_task = self.task in ("edges", "pairs")
        self.is_timed = not self.is_link_task or rng.random() < 0.6
        self.is_split_by_time = self.is_timed and (not self.is_link_task or rng.random() < 0.5)
        self.has_negatives = self.is_link_task and rng.random() < 0.7
        self.has_node_table = self.task == "forecast" or rng.random() < 0.5
        self.time = {"time": "t"} if self.is_timed else {}

        self.nodes = [self._create_node(rng, f"n{index}", 0) for index in range(NODE_COUNT)]
        pairs = list(combinations([node["id"] for node in self.nodes], 2))
        self.held_out_pairs = [] if self.is_split_by_time else rng.sample(pairs, 15)
        pairs = [pair for pair in pairs if pair not in self.held_out_pairs]
        self.edges = {
            name: [self._create_edge(rng, f"{name}{index}", rng.choice(pairs), "train") for index in range(24)]
            for name in "ef"
        }
        for edge in self.edges["e"][:3]:
            edge["t"] = LAST_TRAINING_TIME
        self.schema = {"nodes": self._create_node_types(), "edges": self._create_edge_types()}
        self.schema |= {"samples": self._create_samples(), "sampling": self._create_sampling()}

    def _create_node(self, rng, node_id, time):
        return {
            "id": node_id,
            "t": time,
            "x": rng.choice(["", *range(9)]),
            "word": rng.choice("abcdef") * (1 + bool(time)),
        }

    def _create_edge(self, rng, edge_id, pair, fold, time=None):
        source, target = rng.sample(pair, 2)
        time = rng.randrange(2, LAST_TRAINING_TIME + 1, 2) if time is None else time  # many rows share a time
        label = rng.choice("pqr" if fold == "train" else "pqrstu")
        return {
            "id": edge_id,
            "src": source,
            "dst": target,
            "t": time,
            "w": rng.randint(1, 4),
            "y": label,
            "fold": fold,
        }

    def _create_node_types(self):
        rng = self.rng
        node_types = {"n": {}}
        if self.has_node_table:
            features = {"x": {"fill": "mean", "transform": "minmax"}, "word": {"transform": "one_hot"}}
            if not self.is_timed and rng.random() < 0.5:
                features["mean"] = {"column": "x", "fill": 0, "propagate": {"hops": [{"fanout": 2, "edges": ["f"]}]}}
            node_types["n"] = {"path": "nodes.csv", "id": "id", "features": features, **self.time}
        if self.task == "rows":
            row = {"path": "e.csv", "id": "id", "time": "t", "references": {"src": "n", "dst": "n"}}
            row["attributes"] = {"w": "int64"}
            node_types["row"] = row | {"features": {"w": {"transform": "zscore"}}}
            if rng.random() < 0.5:
                node_types["outcome"] = row | {"features": {"y": {"transform": "category"}}}
        return node_types

    def _create_edge_types(self):
        rng = self.rng
        features = {"w": {"transform": "zscore"}}
        if self.is_timed and rng.random() < 0.3:
            features["age"] = {"type": "age", "transform": "zscore"}
        keys = {"source": create_endpoint("n", "src"), "target": create_endpoint("n", "dst"), **self.time}
        keys |= {"id": "id", "attributes": {"w": "int64"}}
        edge_types = {}
        for name in "ef":
            direction = rng.choice([{}, {"undirected": True}, {"reverse": f"rev_{name}"}])
            edge_types[name] = {"path": f"{name}.csv", "features": dict(features), **keys, **direction}
        if self.task in ("node", "rows", "edges", "pairs") and rng.random() < 0.5:
            edge_types["e"]["features"]["y"] = {"transform": "category"}
        return edge_types

    def _create_samples(self):
        rng = self.rng
        if self.task == "forecast":
            forecast = {"times": {"start": 5, "every": 3, "end": 29}, "events": "e", "via": "dst", "horizon": 3}
            forecast |= {"label": "COUNT(*)"} | rng.choice([{}, {"active": 6}])
            return {"root": {"type": "n"}, "forecast": forecast, "split": {"before": {"train": LAST_TRAINING_TIME}}}
        roots = [create_endpoint("n", "src"), create_endpoint("n", "dst")]
        samples = {
            "node": {"path": "e.csv", "root": roots[1], **self.time},
            "group": {"level": "group", "id": "id", "path": "e.csv", "root": roots[1], **self.time},
            "rows": {"root": {"type": "row"}, **self.time},
            "edges": {"level": "link", "edge": "e"},
            "pairs": {"level": "link", "edge": "e", "path": "e.csv", "roots": roots, **self.time},
        }[self.task]
        samples |= {"split": {"column": "fold"}, "attributes": {"w": "int64"}} | rng.choice([{}, {"id": "id"}])
        samples |= {"merge": rng.random() < 0.7} if self.is_link_task else {}
        if self.has_negatives:
            strategies = ["uniform", "uniform", "degree"] + ["historical"] * self.is_timed
            rule = {"count": rng.choice([1, 1, 3]), "from": rng.choice(strategies)}
            return samples | {"negatives": rng.choice([rule, {"train": rule, "val": 1, "test": 1}])}
        return samples | {"columns": {"label": {"column": "y", "transform": "category"}}}

    def _create_sampling(self):
        rng = self.rng
        methods = [{}, {}, {"replace": True}, {"method": "weighted", "by": "w"}, {"method": "topk", "by": "w"}]
        hop = rng.choice(methods + [{"method": "latest"}] * 2 * self.is_timed)
        hop |= {"fanout": rng.choice([1, 2, 3] if "replace" in hop else [1, 2, 3, "all"])}
        filters = ["edge.w > 1"] + ["edge.w <= sample.w + 1"] * (self.task != "forecast")
        hop |= {"where": rng.choice(filters)} if rng.random() < 0.3 else {}
        sampling = {
            "hops": [hop] * rng.choice([1, 2, 2, 3]),
            "keep": rng.choice(["sampled", "sampled", "induced", "ends"]),
        }
        return sampling | ({"window": 9} if self.is_timed and rng.random() < 0.3 else {})

    def write(self, directory, secret_seed):
        """Write the job, with the secret rows that `secret_seed` gives at random indices of its tables."""
        rng = random.Random(secret_seed)
        tables = {"nodes": list(self.nodes), **{name: list(rows) for name, rows in self.edges.items()}}

        def insert_row(table, row):
            tables[table].insert(rng.choice([0, rng.randint(0, len(tables[table]))]), row)

        node_ids = [node["id"] for node in self.nodes]
        # A sample's negatives depend on the rows of its own time, and the full graph has the nodes of that time.
        first_future_time = LAST_TRAINING_TIME + self.is_link_task
        late_ids = [f"late{index}" for index in range(rng.randint(0, 4) * self.is_timed)]
        for node_id in late_ids:
            insert_row("nodes", self._create_node(rng, node_id, LAST_TRAINING_TIME + 2))
        for index in range(rng.randint(0, 30) * self.is_timed):
            table = rng.choice("ef")
            time = rng.choice([first_future_time, rng.randint(first_future_time, 40)])
            may_be_late = table == "f" or time > LAST_TRAINING_TIME + 2
            pair = rng.sample(node_ids + late_ids * may_be_late, 2)
            insert_row(table, self._create_edge(rng, f"future{index}", pair, rng.choice(["val", "test"]), time))

        pairs = rng.sample(self.held_out_pairs, rng.randint(0, len(self.held_out_pairs)))
        if self.held_out_pairs and not self.has_node_table:
            pairs += [(rng.choice(node_ids), f"cold{index}") for index in range(rng.randint(0, 3))]
        for index, pair in enumerate(pairs):
            link = self._create_edge(rng, f"held{index}", pair, rng.choice(["val", "test"]))
            insert_row("e", link)
            if rng.random() < 0.5:
                insert_row("f", link | {"w": rng.randint(1, 999)})
        for fold in ("val", "test") if self.task != "forecast" else ():  # `negatives` may name them
            pair = self.held_out_pairs[0] if self.held_out_pairs else node_ids[:2]
            insert_row("e", self._create_edge(rng, fold, pair, fold, 41))
        return Project(directory).write(**tables).use(self.schema)
