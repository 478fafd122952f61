// Package chaos breaks a cluster on purpose.
//
// A [Fault] is a value. Build one with a function such as [Kill] or [Isolate], and refine
// it with its methods, or [Parse] its one spelling:
//
//	chaos.Isolate(chaos.LeaderOf(orders, 0)).Traffic(chaos.Controller, chaos.Replication)
//	isolate leader:orders/0 traffic=controller,replication
//
// [Inject] resolves its [Target] and returns once the fault is seen to be in force.
package chaos

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kraftchaos/kraftchaos/harness"
	"github.com/kraftchaos/kraftchaos/internal/text/errmsg"
	"github.com/kraftchaos/kraftchaos/internal/text/syntax"
)

// Fault describes one way to break a cluster. Its methods return changed copies.
type Fault struct {
	kind string
	// subject is a target, a partition or a topic, as the kind demands.
	subject string
	// options are as they are spelt, by name.
	options  map[string]string
	settings map[string]string
}

func (f Fault) with(option, value string) Fault {
	f.options = withEntry(f.options, option, value)
	return f
}

func withEntry(entries map[string]string, key, value string) map[string]string {
	copied := map[string]string{}
	maps.Copy(copied, entries)
	copied[key] = value
	return copied
}

// String returns the fault's one spelling, KIND [TARGET] [option=value ...], which Parse reads back.
func (f Fault) String() string {
	if normal, err := f.normal(); err == nil {
		f = normal
	}
	words := []string{f.kind}
	if f.subject != "" {
		words = append(words, syntax.Quote(f.subject))
	}
	for _, option := range options {
		if value, set := f.options[option.name]; set {
			words = append(words, syntax.Quote(option.name+"="+value))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(f.settings)) {
		words = append(words, syntax.Quote(optSet+"="+key+"="+f.settings[key]))
	}
	return strings.Join(words, " ")
}

// MarshalText implements encoding.TextMarshaler with the fault's spelling.
func (f Fault) MarshalText() ([]byte, error) { return []byte(f.String()), f.Validate() }

// UnmarshalText implements encoding.TextUnmarshaler with Parse.
func (f *Fault) UnmarshalText(text []byte) (err error) {
	*f, err = Parse(string(text))
	return err
}

// Parse reads a fault's spelling. A word that holds a space is written in double quotes, as in Go.
// Its errors wrap harness.ErrInvalid.
func Parse(spelling string) (Fault, error) {
	fault, err := parse(spelling)
	if err == nil {
		fault, err = fault.normal()
	}
	if err != nil {
		return Fault{}, invalid(spelling, err)
	}
	return fault, nil
}

func invalid(spelling string, err error) error {
	return fmt.Errorf("%w: fault %q: %w", harness.ErrInvalid, spelling, err)
}

func parse(text string) (Fault, error) {
	words, err := syntax.Split(text)
	if err != nil || len(words) == 0 {
		return Fault{}, err
	}
	fault := Fault{kind: words[0]}
	for i, word := range words[1:] {
		name, value, isOption := strings.Cut(word, "=")
		// A group's name may hold an equals sign, but only after the colon.
		if isOption = isOption && !strings.Contains(name, ":"); !isOption && i == 0 {
			fault.subject = word
			continue
		}
		key, setting, isSetting := strings.Cut(value, "=")
		_, optionRepeated := fault.options[name]
		_, settingRepeated := fault.settings[key]
		switch {
		case !isOption:
			return Fault{}, fmt.Errorf("%q is not an option; after the target, write option=value", word)
		case optionRepeated || name == optSet && settingRepeated:
			return Fault{}, fmt.Errorf("%q is given twice; keep one", word)
		case name != optSet:
			fault = fault.with(name, value)
		case isSetting:
			fault = fault.Set(key, setting)
		default:
			return Fault{}, fmt.Errorf("%q has no value; write set=KEY=VALUE", word)
		}
	}
	return fault, nil
}

// Validate reports everything that is wrong with the fault on any cluster. Its errors wrap harness.ErrInvalid.
func (f Fault) Validate() error {
	if _, err := f.normal(); err != nil {
		return invalid(f.String(), err)
	}
	return nil
}

// normal checks the fault, and returns it with each part in its one form.
func (f Fault) normal() (Fault, error) {
	if f.kind == "" {
		return f, errors.New("it is empty; write one such as \"kill node:1\"")
	}
	k, err := kindNamed(f.kind)
	if err != nil {
		return f, err
	}
	normal := Fault{kind: f.kind, settings: f.settings}
	normal.subject, err = k.normalSubject(f.subject)
	errs := []error{err}
	for _, name := range slices.Sorted(maps.Keys(f.options)) {
		value, err := k.normalOption(name, f.options[name])
		normal, errs = normal.with(name, value), append(errs, err)
	}
	for _, name := range k.needs {
		if _, set := f.options[name]; !set {
			errs = append(errs, fmt.Errorf("%s needs an option such as %s=%s", k.name, name, optionNamed(name).example))
		}
	}
	errs = append(errs, k.checkSettings(f.settings))
	if err := errors.Join(errs...); err != nil {
		return f, err
	}
	return normal, normal.checkCombinations()
}

func (k kind) normalOption(name, value string) (string, error) {
	if !k.takes(name) {
		return "", fmt.Errorf("%s: %w", k.name, errmsg.Unknown("option", name, slices.Concat(k.needs, k.allows, triggerOptionsLike(name))))
	}
	normal, err := optionNamed(name).normal(value)
	if err != nil {
		return "", fmt.Errorf("option %s: %w", name, err)
	}
	return normal, nil
}
