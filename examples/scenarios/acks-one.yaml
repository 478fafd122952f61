# A producer that is content with the leader's word. There are no steps: kraftchaos explore finds the loss by itself.
version: 1
topics:
  - name: orders
    partitions: 3
workload:
  - produce: {topic: orders, acks: 1}
checks:
  - no-loss
