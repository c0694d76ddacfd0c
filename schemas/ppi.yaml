# yaml-language-server: $schema=graphetl.schema.json
# Multi-label node classification on 24 synthetic graphs of PPI's shape. Each graph is one sample.
nodes:
  protein:
    path: ../sample_data/ppi/nodes.csv
    id: node_id
    features:
      feature: {column: node_feature, dim: 50}
edges:
  interacts:
    path: ../sample_data/ppi/edges.csv
    id: edge_id
    source: node2_id
    target: node1_id
samples:
  level: group
  path: ../sample_data/ppi/labels.csv
  id: seed
  root: node_id
  columns:
    label: {dtype: int64, dim: 121}
  split: {column: train_flag}
sampling:
  hops: [all]
