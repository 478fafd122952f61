package file

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/harness/check"
	"github.com/kraftchaos/kraftchaos/harness/workload"
)

// Config returns the scenario's cluster.
func (s Scenario) Config() harness.Config {
	c := s.Cluster
	return harness.Config{
		Brokers: c.Brokers, Controllers: c.Controllers, DynamicQuorum: c.DynamicQuorum,
		Kafka: c.Kafka, ReleaseVersion: c.ReleaseVersion, Features: c.Features,
		Timers: harness.Timers(c.Timers), Settings: c.Settings, NodeSettings: c.NodeSettings, Racks: c.Racks, LogDirs: c.LogDirs,
		Security: harness.Security{TLS: harness.TLS(c.Security.TLS), SASL: harness.Mechanism(c.Security.SASL), Users: c.Security.Users, ACLs: c.Security.ACLs},
		Port:     c.Port, Runtime: harness.Runtime(c.Runtime), Timeout: c.Timeout, Seed: s.Seed,
	}
}

// ACL returns the one to allow.
func (a ACL) ACL() harness.ACL {
	return harness.ACL{User: a.User, Operation: a.Operation, Resource: a.Resource}
}

// BrokerCount is the number of brokers at the start.
func (c Cluster) BrokerCount() int { return cmp.Or(c.Brokers, 3) }

// Topic returns the topic to create.
func (t Topic) Topic() harness.Topic {
	return harness.Topic{Name: t.Name, Partitions: t.Partitions, Replicas: t.Replicas, MinISR: t.MinISR, Placement: t.Placement, Settings: t.Settings}
}

// PartitionCount is the number of partitions.
func (t Topic) PartitionCount() int { return cmp.Or(t.Partitions, len(t.Placement), 1) }

// Topic finds a topic by name.
func (s Scenario) Topic(name string) (Topic, bool) {
	if i := slices.IndexFunc(s.Topics, func(t Topic) bool { return t.Name == name }); i >= 0 {
		return s.Topics[i], true
	}
	return Topic{}, false
}

// Promises returns the checks of a valid scenario.
func (s Scenario) Promises() []check.Check {
	checks := make([]check.Check, len(s.Checks))
	for i, spelt := range s.Checks {
		checks[i], _ = check.Parse(string(spelt))
	}
	return checks
}

// Job is the parts of a workload that share a source topic, which make one load.
type Job struct {
	Topic string
	Parts []workload.Part
	// entry is the index of the first of them in the file.
	entry int
}

// Jobs groups the workload by topic. A program takes the place of the entries of its role, or with none joins the first topic.
func (s Scenario) Jobs(role Role) (jobs []Job) {
	entries := s.withProgram(role)
	written := map[string]bool{}
	for _, w := range entries {
		if w.Transform != nil {
			written[w.Transform.To] = true
		}
	}
	for i, w := range entries {
		topic, part := s.part(w, entries)
		if part == nil || w.Consume != nil && written[topic] {
			continue
		}
		at := slices.IndexFunc(jobs, func(j Job) bool { return j.Topic == topic })
		if at < 0 {
			at, jobs = len(jobs), append(jobs, Job{Topic: topic, entry: i})
		}
		jobs[at].Parts = append(jobs[at].Parts, part)
	}
	for i, job := range jobs {
		if format, set := s.format(job.Topic); set && slices.ContainsFunc(job.Parts, is[workload.Producer]) {
			jobs[i].Parts = append(jobs[i].Parts, format)
		}
	}
	return jobs
}

func is[Kind workload.Part](part workload.Part) bool {
	_, ok := part.(Kind)
	return ok
}

// Has reports whether the job has a client in a role.
func (j Job) Has(role Role) bool {
	return j.Observes(role) || slices.ContainsFunc(j.Parts, func(part workload.Part) bool {
		transform, _ := part.(workload.Transform)
		return role == Producer && is[workload.Producer](part) || role == Consumer && (is[workload.Consumer](part) || len(transform.Consumers) > 0)
	})
}

// Observes reports whether the job has a client in a role that is judged from the wire.
func (j Job) Observes(role Role) bool {
	return slices.ContainsFunc(j.Parts, func(part workload.Part) bool {
		observed, ok := part.(workload.FromWire)
		return ok && role != "" && observed.Consumer == (role == Consumer)
	})
}

// withProgram keeps every entry at its index.
func (s Scenario) withProgram(role Role) []Workload {
	entries, observed := slices.Clone(s.Workload), map[string]bool{}
	for _, w := range entries {
		if w.Observe != nil && cmp.Or(w.Observe.As, Producer) == role {
			observed[w.Observe.Topic] = true
		}
	}
	observe := func(topic string) (w Workload) {
		if !observed[topic] {
			observed[topic], w.Observe = true, &Observe{Topic: topic, As: role}
		}
		return w
	}
	for i, w := range entries {
		if role == Producer && w.Produce != nil {
			entries[i] = observe(w.Produce.Topic)
		} else if role == Consumer && w.Consume != nil {
			entries[i] = observe(w.Consume.Topic)
		}
	}
	if role != "" && len(observed) == 0 && len(s.Topics) > 0 {
		entries = append(entries, observe(s.Topics[0].Name))
	}
	return entries
}

func (s Scenario) format(topic string) (workload.Format, bool) {
	found, _ := s.Topic(topic)
	format, err := found.ID.format()
	return format, err == nil
}

func (s Scenario) part(w Workload, all []Workload) (topic string, part workload.Part) {
	switch {
	case w.Produce != nil:
		return w.Produce.Topic, w.Produce.part()
	case w.Consume != nil:
		return w.Consume.Topic, w.Consume.part()
	case w.Transform != nil:
		transform := workload.Transform{To: w.Transform.To, Group: w.Transform.Group, AbortEvery: w.Transform.AbortEvery}
		for _, other := range all {
			if other.Consume != nil && other.Consume.Topic == transform.To {
				transform.Consumers = append(transform.Consumers, other.Consume.part())
			}
		}
		return w.Transform.From, transform
	case w.Observe != nil:
		observed := workload.FromWire{Client: w.Observe.Client, Consumer: w.Observe.As == Consumer}
		if format, set := s.format(w.Observe.Topic); set && !observed.Consumer {
			observed.Identify = format.Identify
		}
		return w.Observe.Topic, observed
	}
	return "", nil
}

func (p Produce) part() workload.Producer {
	producer := workload.Producer{
		Rate: p.Rate, Concurrency: p.Concurrency, Size: p.Size, Keys: p.Keys, Patience: p.Patience,
		Acks: workload.Acks(p.Acks), NoIdempotence: p.Idempotence != nil && !*p.Idempotence,
	}
	if p.Linger > 0 {
		producer.Options = append(producer.Options, kgo.ProducerLinger(p.Linger))
	}
	if p.DeliveryTimeout > 0 {
		producer.Options = append(producer.Options, kgo.RecordDeliveryTimeout(p.DeliveryTimeout))
	}
	return producer
}

func (c Consume) part() workload.Consumer {
	return workload.Consumer{Group: c.Group, Members: c.Members, Protocol: workload.Protocol(c.Protocol), ReadUncommitted: c.ReadUncommitted}
}
