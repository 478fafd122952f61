version: 1
cluster: {brokers: 1}
topics: [{name: orders, partitions: 3, id: "json:id"}]
workload:
  - produce: {topic: orders}
  - consume: {topic: orders, group: billing}
steps:
  - await: {acks: 50}
  - inject: error api=EndTxn code=PRODUCER_FENCED client=shop times=2
  - await: {hits: 2}
  - await: {acks: 200}
checks: [no-loss, no-duplicates, no-phantoms, no-failed-sends, consistent-offsets, all-consumed, atomic-transactions]
