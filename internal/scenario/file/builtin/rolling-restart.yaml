version: 1
name: rolling-restart
description: Every node is restarted in turn, as in an upgrade.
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
  - inject: rolling-restart
  - await: healthy
  - await: {acks: 100}
checks:
  - no-loss
  - no-duplicates
  - in-order
  - all-consumed
  - recovers-within: 30s
