version: 1
name: controller-failover
description: The active controller is killed, and the next one has to replace a dead leader.
cluster:
  brokers: 3
  controllers: 3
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
  - inject: kill active-controller
  - await: new-controller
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
  - recovers-within: 30s
