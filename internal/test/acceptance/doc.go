// Package acceptance tests the harness itself on real clusters: what Start promises, the errors for
// a bad environment, and that nothing outlives a test. It runs on the runtime that Start chooses,
// and only on Linux, where it can read the process table.
package acceptance
