version: 1
name: quorum-loss
description: Two of three dedicated controllers die, and the partition leaders go on serving.
cluster:
  brokers: 3
  controllers: 3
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
  - inject: lose-quorum
  - await: {acks: 400}
  - heal: all
  - await: healthy
checks:
  - no-loss
  - no-duplicates
  - in-order
  - all-consumed
