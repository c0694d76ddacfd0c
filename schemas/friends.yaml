# yaml-language-server: $schema=graphetl.schema.json
# Link prediction on synthetic friendships. No sample sees its own link, or a held-out one.
nodes:
  person:
    path: ../sample_data/friends/people.csv
    id: person_id
    features:
      interests: {dim: 8}
edges:
  knows:
    path: ../sample_data/friends/friendships.csv
    source: person_a
    target: person_b
    undirected: true
samples:
  level: link
  edge: knows
  negatives: 1
  split:
    fractions: {train: 0.8, val: 0.1, test: 0.1}
sampling:
  hops: [10, 5]
