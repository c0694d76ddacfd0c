nodes:
  user:
    path: users.csv
    id: id
    features:
      x: {dim: 2}
      words: {type: sparse_kv, dim: 4, dtype: float64}
      city: {dtype: string}
      slot: {column: city, transform: category}
  shop: {}
edges:
  pays:
    path: pays.csv
    id: id
    source: {type: user, column: user}
    target: {type: shop, column: shop}
    reverse: paid_by
    features:
      tags: {type: sparse_k, dim: 3}
      amount: {dtype: int64}
samples:
  path: samples.csv
  root: {type: user, column: user}
  columns:
    label: {dim: 2, dtype: int64}
  split: {column: fold}
