package apiclient

import "slices"

// Error is an error of the owner's. It keeps the text, and what errors.Is finds in it.
type Error struct {
	Text string
	// Leaves are the texts of the innermost errors, as sentinels are.
	Leaves []string
}

// ErrorOf returns nil for nil.
func ErrorOf(err error) *Error {
	if err == nil {
		return nil
	}
	return &Error{err.Error(), leavesOf(err)}
}

func leavesOf(err error) (leaves []string) {
	switch err := err.(type) { //nolint:errorlint // This is the walk that errors.As makes.
	case nil:
	case *Error:
		return err.Leaves
	case interface{ Unwrap() error }:
		return leavesOf(err.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range err.Unwrap() {
			leaves = append(leaves, leavesOf(inner)...)
		}
	default:
		return []string{err.Error()}
	}
	return leaves
}

func (e *Error) Error() string { return e.Text }

// Is lets errors.Is find a sentinel.
func (e *Error) Is(target error) bool { return slices.Contains(e.Leaves, target.Error()) }

func (e *Error) orNil() error {
	if e == nil {
		return nil
	}
	return e
}
