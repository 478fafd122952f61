# A producer with acks=1 loses what it sends to a leader that is cut off from the other nodes. This exits with 1.
version: 1
cluster: {brokers: 3}
topics:
  - name: orders
workload:
  - produce: {topic: orders, acks: 1}
steps:
  - await: {acks: 100}
  - inject: isolate leader:orders/0 traffic=controller,replication
  - await: {new-leader: orders/0}
  - wait: 1s
  - heal: all
  - await: healthy
  - await: {acks: 100}
checks: [no-loss]
