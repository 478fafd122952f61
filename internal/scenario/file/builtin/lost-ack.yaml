version: 1
name: lost-ack
description: A leader dies after it has appended a batch, and before it has answered. Without idempotence this duplicates records.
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
  - inject: kill leader:orders/0 when=reply when.api=Produce
  - await: {hits: 1}
  - await: {acks: 100}
  - heal: all
  - await: healthy
checks:
  - no-loss
  - no-duplicates
  - in-order
  - all-consumed
