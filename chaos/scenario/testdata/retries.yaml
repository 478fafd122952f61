version: 1
cluster: {brokers: 1}
topics:
  - {name: orders, id: "json:order.id"}
  - {name: invoices}
workload:
  - produce: {topic: orders}
  - transform: {from: orders, to: invoices}
  - consume: {topic: invoices}
steps:
  - await: {processed: 10}
  - inject: drop api=Produce topic=orders stage=reply times=2
  - await: {hits: 2}
  - heal: all
  - await: {acks: 20}
checks:
  - no-loss
  - no-duplicates
  - exactly-once
  - all-consumed
