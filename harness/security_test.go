package harness

import (
	"errors"
	"strings"
	"testing"
)

func TestImpossibleSecurityIsExplained(t *testing.T) {
	for want, security := range map[string]Security{
		`did you mean "mutual"`:          {TLS: "mutal"},
		"use PLAIN, SCRAM-SHA-256":       {SASL: "GSSAPI"},
		"set SASL or mutual TLS":         {TLS: ServerTLS, ACLs: true},
		"is not a user's name":           {SASL: Plain, Users: []string{`a="b" user_c`}},
		`there is a user "admin"`:        {SASL: Plain, Users: []string{Admin}},
		`there is a user "twice" alread`: {SASL: Plain, Users: []string{"twice", "twice"}},
	} {
		if err := (Config{Security: security}).Validate(); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAMisspeltACLIsExplained(t *testing.T) {
	for want, acl := range map[string]ACL{
		`did you mean "write"`:       {Operation: "wrote", Resource: "topic:orders"},
		`did you mean "topic"`:       {Operation: "write", Resource: "topics:orders"},
		`"topic" is not a resource`:  {Operation: "write", Resource: "topic"},
		`"cluster:a" is not a resou`: {Operation: "alter", Resource: "cluster:a"},
	} {
		if err := acl.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
