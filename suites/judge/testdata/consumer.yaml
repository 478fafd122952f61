version: 1
cluster: {brokers: 1}
topics: [{name: orders, partitions: 3}]
workload:
  - produce: {topic: orders, rate: 50}
  - consume: {topic: orders, group: billing}
  - consume: {topic: orders, group: sound, program: false}
steps:
  - await: {acks: 150}
checks: [no-loss, consistent-offsets, all-consumed, processed-in-order]
