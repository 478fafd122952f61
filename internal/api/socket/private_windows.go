package socket

import "syscall"

// errRefused is WSAECONNREFUSED.
const errRefused = syscall.Errno(10061)

// checkPrivate relies on Windows giving each user a temporary folder of their own.
func checkPrivate(string) error { return nil }
