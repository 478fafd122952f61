version: 1
name: metadata-timeout
description: A leader dies while Metadata requests get no answer, so nobody learns who leads until the heal.
cluster:
  brokers: 3
topics:
  - name: orders
    partitions: 1
    replicas: 3
    min-isr: 2
workload:
  - produce: {topic: orders, acks: all, rate: 200}
  - consume: {topic: orders, group: billing}
steps:
  - await: {acks: 100}
  - inject: withhold-metadata
    name: silence
  - inject: kill leader:orders/0
  - await: {hits: 1, of: silence}
  - await: {new-leader: orders/0}
  - wait: 3s
  - heal: silence
  - await: {acks: 100}
  - heal: all
  - await: healthy
checks:
  - no-loss
  - no-duplicates
  - in-order
  - all-consumed
  - no-hang
