package server

import (
	"context"
	"sync"
	"time"

	"github.com/devsdk/devsdk/internal/mbwire"
)

// inboxSize is the input at which reading pauses until it has been taken.
const inboxSize = 2 * mbwire.MaxASCII

// inbox gathers a bus's input while the handler works. A UART delivers a request a byte
// at a time, and all of it must be seen before the reply to the one before it is sent.
type inbox struct {
	ready chan struct{} // has a token while there is something to take
	room  chan struct{} // gets one when a full inbox is emptied

	mu   sync.Mutex
	data []byte
	at   time.Time // when the last of it came
	eof  bool
}

func newInbox() *inbox {
	return &inbox{ready: make(chan struct{}, 1), room: make(chan struct{}, 1)}
}

// put adds the result of a read, and returns once there is room for another.
func (in *inbox) put(ctx context.Context, data []byte, eof bool) {
	in.mu.Lock()
	in.data = append(in.data, data...)
	in.at, in.eof = time.Now(), eof
	full := len(in.data) >= inboxSize
	signal(in.ready)
	in.mu.Unlock()
	if full {
		select {
		case <-in.room:
		case <-ctx.Done():
		}
	}
}

// take appends all that has come to dst.
func (in *inbox) take(dst []byte) (_ []byte, at time.Time, eof bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.data) >= inboxSize {
		signal(in.room)
	}
	select {
	case <-in.ready:
	default:
	}
	dst = append(dst, in.data...)
	in.data = in.data[:0]
	return dst, in.at, in.eof
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
