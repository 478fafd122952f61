version: 1
name: leader-move
description: Leadership moves while the old leader stays up and answers NOT_LEADER_OR_FOLLOWER.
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
  - inject: move-leader orders/0
  - await: {acks: 100}
checks:
  - no-loss
  - no-duplicates
  - in-order
  - all-consumed
  - refresh-and-retry
  - recovers-within: 30s
