# The scenario that the Job explores. It has no steps, because explore generates them.
version: 1
cluster: {brokers: 3}
topics:
  - {name: orders, partitions: 3, replicas: 3, min-isr: 2}
workload:
  - produce: {topic: orders, acks: all, rate: 200}
  - consume: {topic: orders, group: billing}
checks: [no-loss, no-duplicates, in-order, all-consumed]
