# For the tables of `make_workload.py ppi`. Give their folder with --data.
nodes:
  default:
    path: nodes.csv
    id: node_id
    features:
      feature: {column: node_feature, dim: 50}
edges:
  default:
    path: edges.csv
    id: edge_id
    source: node2_id
    target: node1_id
samples:
  level: group
  path: labels.csv
  id: seed
  root: node_id
  columns:
    label: {dtype: int64, dim: 121}
  split: {column: train_flag}
sampling:
  hops: [all]
