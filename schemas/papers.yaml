# yaml-language-server: $schema=graphetl.schema.json
# The field of a synthetic paper, from its words and from those of the papers that cite it.
nodes:
  paper:
    path: ../sample_data/papers/papers.csv
    id: paper_id
    features: {words: {dim: 3}}
edges:
  citations: {path: ../sample_data/papers/citations.csv, source: src, target: dst}
samples:
  path: ../sample_data/papers/labels.csv
  root: paper_id
  columns: {label: {column: field, transform: category}}
  split: {fractions: {train: 0.8, val: 0.1, test: 0.1}}
sampling:
  hops: [10, 10]  # up to 10 citing papers, and up to 10 for each of those
