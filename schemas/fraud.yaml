# yaml-language-server: $schema=graphetl.schema.json
# Fraud cases on a synthetic graph of users, shops and devices. A case sees only what came before it was opened.
nodes:
  user:
    path: ../sample_data/fraud/users.csv
    id: user_id
    features:
      age: {transform: zscore, fill: 45}
      city: {transform: one_hot}
  shop:
    path: ../sample_data/fraud/shops.csv
    id: shop_id
    features:
      trade: {transform: one_hot}
  device: {}
edges:
  pays:
    path: ../sample_data/fraud/payments.csv
    id: payment_id
    source: {type: user, column: user_id}
    target: {type: shop, column: shop_id}
    reverse: paid_by
    time: paid_at
    features:
      amount: {transform: log1p}
  uses:
    path: ../sample_data/fraud/logins.csv
    source: {type: user, column: user_id}
    target: {type: device, column: device_id}
    reverse: used_by
    time: logged_in_at
samples:
  path: ../sample_data/fraud/cases.csv
  id: case_id
  root: {type: user, column: user_id}
  time: opened_at
  columns:
    label: {dtype: int64}
  split:
    before: {train: 2024-10-15, val: 2024-11-20}
sampling:
  hops:
    - {fanout: 10, method: topk, by: time, descending: true}  # the latest payments and logins
    - 5
