"""Write the synthetic sample data. It is seeded: `python sample_data/make.py [FOLDER]` always gives the same files."""

import csv
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from random import Random


def write(path: Path, header: str, rows: Iterable[Sequence[object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(","), *rows])


def cell(values: Iterable[object]) -> str:
    return " ".join(map(str, values))


def ppi(folder: Path, rng: Random) -> None:
    """PPI's shape. A label mostly counts features of a node's neighbours, so a model has to read the edges."""
    size, width = 150, 50
    rules = [rng.sample(range(width), 5) for _ in range(121)]
    nodes, edges, labels = [], [], []
    for graph in range(24):
        ids = range(graph * size, (graph + 1) * size)
        features = {node: [int(rng.random() < 0.3) for _ in range(width)] for node in ids}
        neighbours = {node: set() for node in ids}
        for node in ids:
            for other in set(rng.sample(ids, 3)) - {node}:
                neighbours[node].add(other)
                neighbours[other].add(node)
        split = "train" if graph < 20 else "val" if graph < 22 else "test"
        for node in ids:
            near = sorted(neighbours[node])
            means = [sum(features[other][i] for other in near) / len(near) for i in range(width)]
            scores = (sum(means[i] for i in rule[:4]) + 0.2 * features[node][rule[4]] for rule in rules)
            nodes.append((node, cell(features[node])))
            edges += [(node, other, f"{node}_{other}") for other in near]
            labels.append((node, graph, cell(int(round(score, 6) > 1.42) for score in scores), split))
    write(folder / "nodes.csv", "node_id,node_feature", nodes)
    write(folder / "edges.csv", "node1_id,node2_id,edge_id", edges)
    write(folder / "labels.csv", "node_id,seed,label,train_flag", labels)


def papers(folder: Path, rng: Random) -> None:
    """Papers mostly cite their own field, and a paper's own words say little."""
    names = ["biology", "law", "physics"]
    fields = [rng.randrange(len(names)) for _ in range(900)]
    words = [cell(f"{rng.gauss(field == i, 1):.2f}" for i in range(len(names))) for field in fields]
    pairs = [rng.sample(range(len(fields)), 2) for _ in range(20_000)]
    citations = [(f"p{a}", f"p{b}") for a, b in pairs if fields[a] == fields[b] or rng.random() < 0.05]
    write(folder / "papers.csv", "paper_id,words", ((f"p{paper}", own) for paper, own in enumerate(words)))
    write(folder / "citations.csv", "src,dst", citations)
    write(folder / "labels.csv", "paper_id,field", ((f"p{paper}", names[own]) for paper, own in enumerate(fields)))


def fraud(folder: Path, rng: Random) -> None:
    """Fraudsters share a few devices and favour a few shops. Their own columns give nothing away."""

    def moment(first_day: int, last_day: int) -> str:
        return (
            datetime(2024, 1, 1) + timedelta(seconds=rng.randrange(first_day * 86400, last_day * 86400))
        ).isoformat()

    users, payments, logins, cases = [], [], [], []
    for number in range(600):
        user, crooked = f"u{number}", rng.random() < 0.2
        users.append((user, rng.randint(18, 80) if rng.random() < 0.95 else "", rng.choice(["Lima", "Oslo", "Pune"])))
        for _ in range(rng.randint(4, 14)):
            shady = rng.random() < (0.5 if crooked else 0.05)
            shop, amount = rng.randrange(5) if shady else rng.randrange(5, 60), rng.uniform(5, 900 if shady else 200)
            payments.append((f"p{len(payments)}", user, f"s{shop}", f"{amount:.2f}", moment(0, 300)))
        for _ in range(rng.randint(1, 3)):
            shared = rng.random() < (0.7 if crooked else 0.03)
            logins.append((user, f"d{rng.randrange(15)}" if shared else f"d{15 + number}", moment(0, 150)))
        cases.append((f"c{number}", user, moment(150, 360), int(crooked)))
    shops = [(f"s{number}", "games" if number < 8 else rng.choice(["books", "food", "travel"])) for number in range(60)]
    write(folder / "users.csv", "user_id,age,city", users)
    write(folder / "shops.csv", "shop_id,trade", shops)
    write(folder / "payments.csv", "payment_id,user_id,shop_id,amount,paid_at", payments)
    write(folder / "logins.csv", "user_id,device_id,logged_in_at", logins)
    write(folder / "cases.csv", "case_id,user_id,opened_at,label", cases)


def friends(folder: Path, rng: Random) -> None:
    """Eight circles of friends, whose interests hint at their circle."""
    count, circles, pairs = 400, 8, set()
    people = [(f"p{i}", cell(f"{rng.gauss(i % circles == j, 0.6):.2f}" for j in range(circles))) for i in range(count)]
    while len(pairs) < 2400:
        one = rng.randrange(count)
        other = rng.randrange(one % circles, count, circles) if rng.random() < 0.92 else rng.randrange(count)
        pairs |= {(min(one, other), max(one, other))} if one != other else set()
    write(folder / "people.csv", "person_id,interests", people)
    write(folder / "friendships.csv", "person_a,person_b", [(f"p{a}", f"p{b}") for a, b in sorted(pairs)])


def music(folder: Path, rng: Random) -> None:
    """Each listener mostly likes two of twenty genres, and the popular artists in them. No column names a genre."""
    genres, artists_per_genre = 20, 25
    listens = set()
    for user in range(500):
        liked = rng.sample(range(genres), 2)
        for _ in range(rng.randint(15, 35)):
            genre = rng.choice(liked) if rng.random() < 0.9 else rng.randrange(genres)
            listens.add((user, genre + genres * int(rng.random() ** 2 * artists_per_genre)))
    write(folder / "listens.csv", "user_id,artist_id", [(f"u{user}", f"a{artist}") for user, artist in sorted(listens)])


def shop(folder: Path, rng: Random) -> None:
    """Customers order at their own pace until they leave, which a poor product in an order makes likely."""
    first_day = datetime(2023, 1, 1)
    kinds = ["books", "garden", "kitchen", "toys"]
    products = [(number, rng.choice(kinds), f"{rng.uniform(3, 80):.2f}", rng.randint(1, 5)) for number in range(80)]
    customers, orders, items = [], [], []
    for customer in range(600):
        day = rng.uniform(0, 550)
        age = rng.randint(18, 80) if rng.random() < 0.9 else ""
        customers.append((customer, (first_day + timedelta(day)).date(), age, rng.choice(["Lima", "Oslo", "Pune"])))
        pace = rng.uniform(8, 30)
        while (day := day + rng.uniform(0.3, 1.7) * pace) < 730:
            basket = rng.sample(products, rng.randint(1, 3))
            items += [(len(orders), product[0], rng.randint(1, 4)) for product in basket]
            orders.append((len(orders), customer, (first_day + timedelta(day)).isoformat(timespec="minutes")))
            if rng.random() < (0.25 if any(product[3] == 1 for product in basket) else 0.01):
                break
    write(folder / "customers.csv", "customer_id,joined,age,city", customers)
    write(folder / "products.csv", "product_id,kind,price,stars", products)
    write(folder / "orders.csv", "order_id,customer_id,placed_at", orders)
    write(folder / "order_items.csv", "order_id,product_id,quantity", items)


if __name__ == "__main__":
    root = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent
    for make in (ppi, papers, fraud, friends, music, shop):
        make(root / make.__name__, Random(0))
