//go:build !unix

package server

import "io"

// awaitReset cannot watch a socket on this system, where only a write that fails shows
// that the client has gone.
func awaitReset(io.Closer) error { return nil }
