# For the tables of `make_workload.py arxiv`. Give their folder with --data.
nodes:
  default:
    path: nodes.csv
    id: node_id
    features:
      feature: {column: node_feature, dim: 128}
edges:
  default:
    path: edges.csv
    id: edge_id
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
  hops: [10, 10]
