//go:build linux

package uring

// NewUndeferred sets up the kind of ring that New gets before Linux 6.1.
func NewUndeferred(entries int) (*Ring, error) { return setup(entries, 0) }
