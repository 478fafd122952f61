package file

import (
	"cmp"
	"slices"
)

// WithProgram returns the scenario as it runs with a program in a role: an observe entry stands for the entries that
// the program replaces. If there is none, the program is observed on the first topic.
func (s Scenario) WithProgram(role Role) Scenario {
	s.Workload = slices.DeleteFunc(s.replaceEntries(role), func(w Workload) bool { return w == Workload{} })
	return s
}

// replaceEntries keeps every entry at its index, so that a mistake can point to it. A removed entry is left empty.
func (s Scenario) replaceEntries(role Role) []Workload {
	entries := slices.Clone(s.Workload)
	for i, w := range s.Workload {
		if !s.replaces(role, w) {
			continue
		}
		topic, _ := w.builtIn(role)
		entries[i] = Workload{}
		at := slices.IndexFunc(entries, observing(role, topic))
		if at < 0 {
			at, entries[i].Observe = i, &Observe{Topic: topic, As: role}
		}
		if observe := *entries[at].Observe; w.Consume != nil && w.Consume.Group != "" && !slices.Contains(observe.Groups, w.Consume.Group) {
			observe.Groups = append(slices.Clip(observe.Groups), w.Consume.Group)
			entries[at].Observe = &observe
		}
	}
	if role != "" && len(s.Topics) > 0 && !slices.ContainsFunc(entries, func(w Workload) bool { return w.observes(role) }) {
		entries = append(entries, Workload{Observe: &Observe{Topic: s.Topics[0].Name, As: role}})
	}
	return entries
}

// replaces reports whether a program replaces an entry. Unless the entry says otherwise, it does so only on
// the topics that it is known to use: the first, which it gets as {topic}, and those on which it is observed.
func (s Scenario) replaces(role Role, w Workload) bool {
	switch topic, program := w.builtIn(role); {
	case topic == "":
		return false
	case program != nil:
		return *program
	case len(s.Topics) == 0:
		return false
	// If nothing writes the first topic, a consumer can only be meant for the others.
	case role == Consumer && !s.written(s.Topics[0].Name):
		return true
	default:
		return topic == s.Topics[0].Name || slices.ContainsFunc(s.Workload, observing(role, topic))
	}
}

func (s Scenario) written(topic string) bool {
	return slices.ContainsFunc(s.Workload, func(w Workload) bool {
		return w.Produce != nil && w.Produce.Topic == topic || w.Transform != nil && w.Transform.To == topic || observing(Producer, topic)(w)
	})
}

// builtIn returns the topic and the program key of a built-in client in a role. The topic is empty for any other entry.
func (w Workload) builtIn(role Role) (topic string, program *bool) {
	switch {
	case role == Producer && w.Produce != nil:
		return w.Produce.Topic, w.Produce.Program
	case role == Consumer && w.Consume != nil:
		return w.Consume.Topic, w.Consume.Program
	}
	return "", nil
}

func (w Workload) observes(role Role) bool {
	return w.Observe != nil && cmp.Or(w.Observe.As, Producer) == role
}

func observing(role Role, topic string) func(Workload) bool {
	return func(w Workload) bool { return w.observes(role) && w.Observe.Topic == topic }
}
