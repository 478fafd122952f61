package docker

// BeSoleUser does nothing: the runtime never starts Ryuk, so the command has nothing to turn off.
func BeSoleUser() {}
