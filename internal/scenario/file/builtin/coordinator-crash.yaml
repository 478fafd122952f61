version: 1
name: coordinator-crash
description: The coordinator of the consumer group billing is killed.
cluster:
  brokers: 3
topics:
  - name: orders
    partitions: 3
    replicas: 3
    min-isr: 2
workload:
  - produce: {topic: orders, acks: all, rate: 200}
  - consume: {topic: orders, group: billing}
steps:
  - await: {acks: 100}
  - await: {processed: 100}
  - inject: kill coordinator:billing
  - await: {processed: 200}
  - await: {acks: 100}
  - heal: all
  - await: healthy
checks:
  - no-loss
  - no-duplicates
  - in-order
  - all-consumed
