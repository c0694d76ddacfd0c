# Will a driver fail to finish a race in the next 30 days? For the Ergast tables; give their folder with --data.
nodes:
  driver:
    path: drivers.csv
    id: driverId
    csv: &nulls {null_values: ['\N']}
    computed: {born: "EXTRACT(year FROM dob)"}
    features: {born: {transform: zscore}}
  constructor: {path: constructors.csv, id: constructorId}
  race:
    path: races.csv
    id: raceId
    csv: {<<: *nulls, short_rows: fill}
    computed: {start: "date || ' ' || COALESCE(time, '00:00:00')"}
    time: start
    features: {round: &scaled {transform: zscore, fill: mean}, age: &age {type: age, transform: log1p}}
  result:
    path: results.csv
    csv: *nulls
    references: {raceId: race, driverId: driver, constructorId: constructor}
    time: {from: raceId}
    computed: {finished: "statusId = 1", classified: "position IS NOT NULL"}
    features:
      age: *age
      form: {columns: [grid, positionOrder, points, laps, finished, classified], <<: *scaled}
  standing:
    path: driver_standings.csv
    csv: *nulls
    references: {raceId: race, driverId: driver}
    time: {from: raceId}
    features: {age: *age, form: {columns: [points, position, wins], <<: *scaled}}
  qualifying:
    path: qualifying.csv
    references: {raceId: race, driverId: driver, constructorId: constructor}
    time: {from: raceId, offset: -1d}
    features: {age: *age, position: *scaled}
samples:
  root: {type: driver}
  forecast:
    times: {every: 30d, start: 1950-05-16, end: 2013-03-16}  # 2010-01-01 is on the grid, with 39 more times after it
    events: result
    horizon: 30d
    label: "MAX(CAST(statusId <> 1 AS INT))"
  split: {before: {train: 2005-01-01, val: 2010-01-01}}
sampling:
  hops:  # `where` freezes the graph, as the published figures do
    - {fanout: 32, method: latest, where: &frozen "edge.time < '2010-01-01'"}
    - {fanout: {rev_result_raceId: 1, rev_result_constructorId: 1}, where: *frozen}
