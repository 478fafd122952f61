// Package chaos breaks a cluster on purpose.
//
// A [Fault] is a value. Build one with a function such as [Kill] or [Isolate] and refine
// it with its methods, or [Parse] its text form, which is called its spelling:
//
//	chaos.Isolate(chaos.LeaderOf(orders, 0)).Traffic(chaos.Controller, chaos.Replication)
//	isolate leader:orders/0 traffic=controller,replication
//
// [Inject] resolves the fault's [Target], and returns once the fault has taken effect.
// Some faults stay in force until they are healed. Others, such as a restart or an
// election, run their course: they are over when Inject returns.
package chaos

import "github.com/kraftchaos/kraftchaos/internal/fault"

// Fault describes one way to break a cluster. Its methods return changed copies.
type Fault struct {
	spec fault.Spec
}

func newFault(kind string) Fault { return Fault{fault.NewSpec(kind)} }

func (f Fault) about(subject string) Fault { return Fault{f.spec.On(subject)} }

func (f Fault) with(option, value string) Fault { return Fault{f.spec.With(option, value)} }

// String returns the fault's canonical spelling, KIND [TARGET] [option=value ...], which Parse accepts.
func (f Fault) String() string {
	if parsed, err := f.spec.Parse(); err == nil {
		return parsed.String()
	}
	return f.spec.String()
}

// MarshalText implements encoding.TextMarshaler with the fault's spelling.
func (f Fault) MarshalText() ([]byte, error) { return []byte(f.String()), f.Validate() }

// UnmarshalText implements encoding.TextUnmarshaler with Parse.
func (f *Fault) UnmarshalText(text []byte) (err error) {
	*f, err = Parse(string(text))
	return err
}

// Parse reads a fault's spelling. A word that contains a space is written in double quotes, as in Go.
// Its errors wrap harness.ErrInvalid.
func Parse(spelling string) (Fault, error) {
	parsed, err := fault.Parse(spelling)
	return Fault{parsed.Spec()}, err
}

// Validate reports every problem of the fault that can be found without a cluster. Its errors wrap harness.ErrInvalid.
func (f Fault) Validate() error {
	_, err := f.spec.Parse()
	return err
}
