package runtime

// Fact is one thing that a runtime needs. Text says what is present, unless Problem says what is missing.
type Fact struct {
	Label, Text string
	Problem     error
}
