# A producer with acks=1. There are no steps: kraftchaos explore finds the faults that lose its records.
version: 1
topics:
  - name: orders
    partitions: 3
workload:
  - produce: {topic: orders, acks: 1}
checks:
  - no-loss
