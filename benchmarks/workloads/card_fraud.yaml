# Each transaction is a sample at its own time. Its label becomes an `outcome` node a week later.
nodes:
  customer: {}
  terminal: {}
  tx:
    path: transactions.parquet
    id: TRANSACTION_ID
    time: TX_DATETIME
    references: {CUSTOMER_ID: customer, TERMINAL_ID: terminal}
    features: {amount: {column: TX_AMOUNT, transform: zscore}, age: {type: age, transform: log1p}}
  outcome:
    path: transactions.parquet
    computed: {known_at: "TX_DATETIME + INTERVAL 7 DAY"}
    time: known_at
    references: {TERMINAL_ID: terminal}
    features: {is_fraud: {column: TX_FRAUD}, age: {type: age, transform: log1p}}
samples:
  root: {type: tx}
  time: TX_DATETIME
  where: "TX_DATETIME >= '2018-07-22' AND (TX_DATETIME < '2018-07-30' OR TX_DATETIME >= '2018-08-08')"
  columns: {label: {column: TX_FRAUD}}
  split: {before: {train: 2018-07-30}}
sampling:
  hops:
    - {fanout: {rev_tx_CUSTOMER_ID: 1, rev_tx_TERMINAL_ID: 1}}
    - {fanout: {tx_CUSTOMER_ID: 20, outcome_TERMINAL_ID: 5}, method: latest}
output: {samples: live}
