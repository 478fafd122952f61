version: 1
name: network-partition
description: A leader is cut off from everyone, and what it was sent arrives after the heal.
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
  - inject: isolate leader:orders/0
  - await: {new-leader: orders/0}
  - wait: 3s
  - heal: all
  - await: healthy
  - await: {acks: 100}
checks:
  - no-loss
  - no-duplicates
  - in-order
  - all-consumed
