package runtime

// Fact is the result of checking one requirement of a runtime: Text if it is met, and Problem if not.
type Fact struct {
	Label, Text string
	Problem     error
}
