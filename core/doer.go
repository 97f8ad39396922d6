package core

import "context"

// Doer runs one command and appends its reply to dst, as an open device does.
// It must not use the payload or dst after it has returned.
type Doer interface {
	Do(ctx context.Context, c Command, dst []byte) ([]byte, error)
}
