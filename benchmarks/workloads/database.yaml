# For the tables that benchmarks/relational.py writes. Give their folder with --data.
nodes:
  customer:
    path: customers.csv
    id: customer_id
    time: joined
    features: {years: {transform: zscore, fill: mean}, city: {transform: category}}
  store: {path: stores.csv, id: store_id, features: {size: {transform: log1p}}}
  product: {path: products.csv, id: product_id, features: {price: {transform: log1p}}}
  order:
    path: orders.csv
    id: order_id
    references: {customer_id: customer, store_id: store}
    time: placed_at
    features: {total: {transform: log1p}, age: {type: age, transform: log1p}}
  item:
    path: items.csv
    references: {order_id: order, product_id: product}
    time: {from: order_id}
    features: {quantity: {}}
  review:
    path: reviews.csv
    references: {customer_id: customer, product_id: product}
    time: written_at
    features: {stars: {}, age: {type: age, transform: log1p}}
samples:
  root: {type: customer}
  forecast:
    times: {every: 60d, start: 2022-07-01}
    events: order
    horizon: 60d
    label: "COALESCE(SUM(total), 0)"
    active: 60d
  split: {before: {train: 2024-02-21, val: 2024-06-20}}
sampling:
  hops: [{fanout: 10, method: latest}, {fanout: 5, method: latest}]
