version: 1
name: zombie-leader
description: A leader is cut off from the cluster but not from its clients. With acks=1 this loses records.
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
  - inject: isolate leader:orders/0 traffic=controller,replication
  - await: {new-leader: orders/0}
  - wait: 1s
  - heal: all
  - await: healthy
  - await: {acks: 100}
checks:
  - no-loss
  - no-duplicates
  - in-order
  - all-consumed
