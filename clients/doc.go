// Package clients runs the conformance cases on the popular client libraries, and reproduces real bugs in their
// releases. Its tests have the build tag clients; see make clients and make track-record.
//
// Each library is driven through a small program in the module under programs, so the main module requires none of them.
package clients
