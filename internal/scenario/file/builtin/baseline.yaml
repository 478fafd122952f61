version: 1
name: baseline
description: A producer and a consumer with no fault, under the standard checks. It is what explore starts from.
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
checks:
  - no-loss
  - no-duplicates
  - in-order
  - all-consumed
  - no-phantoms
  - consistent-offsets
  - no-hang
