# For the tables of `make_workload.py products`. Give their folder with --data.
nodes:
  default:
    path: nodes.csv
    id: node_id
    features:
      feature: {column: node_feature, dim: 100}
edges:
  default:
    path: edges.csv
    source: node2_id
    target: node1_id
samples:
  path: labels.csv
  id: seed
  root: node_id
  columns:
    label: {dtype: int64}
  split: {column: train_flag}
sampling:
  hops: [15, 10, 5]
output:
  features: shared
