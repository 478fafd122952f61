package kafkatest

import "testing"

// spec is a Ginkgo TB, which takes its name from the running spec.
type spec struct {
	testing.TB
	name string
}

func (s *spec) Name() string { return s.name }

func TestRerunCoversEverySpecThatSharedTheCluster(t *testing.T) {
	const first = "Orders (v2) survive a crash"
	running := &spec{name: first}
	options := sessionOptions(running)
	for name, focus := range map[string]string{
		first:                         `Orders \(v2\) survive a crash`,
		"Orders (v2) stay in order":   `Orders \(v2\)`,
		"Orders (v2) survive a cut":   `Orders \(v2\) survive a`,
		first + " of two":             `Orders \(v2\) survive a crash`,
		"Invoices share no container": ``,
	} {
		running.name = name
		if got, want := options.Rerun(7), "KRAFTCHAOS_SEED=7 go test . -ginkgo.focus '"+focus+"'"; got != want {
			t.Errorf("during %q: got %s, want %s", name, got, want)
		}
	}
}
