# yaml-language-server: $schema=graphetl.schema.json
# A recommender on synthetic listens. Each epoch has new neighbours and new negatives.
nodes:
  user: {}
  artist: {}
edges:
  listens:
    path: ../sample_data/music/listens.csv
    source: {type: user, column: user_id}
    target: {type: artist, column: artist_id}
    reverse: heard_by
samples:
  level: link
  edge: listens
  merge: false  # each end gets a subgraph of its own, so its embedding does not depend on the other end
  negatives: {train: 1}
  split:
    fractions: {train: 0.8, test: 0.2}
sampling:
  hops: [20]
output:
  samples: live
