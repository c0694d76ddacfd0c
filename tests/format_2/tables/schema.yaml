# `live` and `stored` beside this folder were built from it. It uses every kind of record that format 2 has.
nodes:
  user:
    path: users.csv
    id: id
    features: {x: {dim: 2}, tags: {type: sparse_k, dim: 5}}
  shop: {}
edges:
  pays:
    path: pays.csv
    source: {type: user, column: user}
    target: {type: shop, column: shop}
    reverse: paid_by
    time: at
    attributes: {amount: int64, kind: string}
    features: {amount: {}}
samples:
  level: link
  edge: pays
  negatives: {train: {count: 1, from: historical}, test: 2}
  split: {chronological: {train: 0.7, test: 0.3}}
sampling:
  window: 15d
  hops:
    - {fanout: 2, method: weighted, by: amount, where: "edge.time > sample.time - INTERVAL 12 DAY"}
    - {fanout: 2, method: topk, by: amount, where: "edge.kind = previous.kind"}
