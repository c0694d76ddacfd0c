# yaml-language-server: $schema=graphetl.schema.json
# Which of a synthetic shop's recent customers will order nothing in the next 45 days?
nodes:
  customer:
    path: ../sample_data/shop/customers.csv
    id: customer_id
    time: joined
    features:
      years: {column: age, fill: mean, transform: zscore}
      city: {transform: one_hot}
  product:
    path: ../sample_data/shop/products.csv
    id: product_id
    features:
      price: {transform: log1p}
      stars: {transform: one_hot}
  order:
    path: ../sample_data/shop/orders.csv
    id: order_id
    references: {customer_id: customer}
    time: placed_at
    features:
      age: {type: age, transform: log1p}
  item:
    path: ../sample_data/shop/order_items.csv
    references: {order_id: order, product_id: product}
    time: {from: order_id}
    features:
      quantity: {}
      age: {type: age, transform: log1p}
samples:
  root: {type: customer}
  forecast:
    times: {every: 15d, start: 2023-03-01}
    events: order
    horizon: 45d
    label: "COUNT(*) = 0"
    active: 45d
  split: {before: {train: 2024-05-01, val: 2024-08-15}}
sampling:
  hops:
    - {fanout: {order_customer_id: 3}, method: latest}
    - {fanout: {item_order_id: 5}}
    - {fanout: {rev_item_product_id: 1}}
output:
  samples: live
