version: 1
cluster: {brokers: 1}
topics: [{name: orders, partitions: 3}]
workload:
  - produce: {topic: orders}
steps:
  - await: {acks: 50}
  - inject: error api=Produce code=INVALID_RECORD client=shop times=1
  - await: {hits: 1}
  - wait: 12s
checks: [no-loss, no-duplicates, {recovers-within: 10s}]
