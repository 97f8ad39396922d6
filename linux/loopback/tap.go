//go:build linux

package loopback

import "io"

// tapped is a stream whose bytes are shown to [Options.NewTap]'s functions.
type tapped struct {
	io.ReadWriteCloser
	received, sent func([]byte)
}

func (t tapped) Read(buf []byte) (int, error) {
	n, err := t.ReadWriteCloser.Read(buf)
	if n > 0 {
		t.received(buf[:n])
	}
	return n, err
}

// Write shows the bytes first, or the request that follows could be shown before them.
func (t tapped) Write(buf []byte) (int, error) {
	t.sent(buf)
	return t.ReadWriteCloser.Write(buf)
}
