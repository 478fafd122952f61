// Package clients puts the popular client libraries through the conformance battery, and reproduces real bugs in their
// releases. Its tests have the build tag clients; see make clients and make track-record.
//
// Each library is driven through a small program in the module under programs, so none is a requirement of this one.
package clients
