version: 1
name: leader-crash
description: A partition's leader is killed under load.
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
  - inject: kill leader:orders/0
  - await: {acks: 100}
  - heal: all
  - await: healthy
checks:
  - no-loss
  - no-duplicates
  - in-order
  - all-consumed
  - refresh-and-retry
  - recovers-within: 30s
