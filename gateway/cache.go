//go:build linux

package gateway

import (
	"context"
	"sync"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
)

// maxCached limits the replies that are kept for one link. The oldest makes room.
const maxCached = 16384

// cache lets equal reads of one link share a request.
type cache struct {
	keep    time.Duration
	changes func(unit uint8) uint64 // as linux.Device.Changes

	mu    sync.Mutex
	reads map[readKey]*sharedRead // under way, or kept
	kept  []*sharedRead           // oldest first; some have since been replaced
}

type readKey struct {
	unit uint8
	pdu  [mbwire.PairSize]byte
}

// sharedRead is one request, and its outcome once done is closed.
type sharedRead struct {
	key     readKey
	changes uint64 // of its unit, before it was sent
	done    chan struct{}

	reply     []byte // which nobody may change
	err       error
	abandoned bool      // its client left or ran out of time, which is no answer for others
	expires   time.Time // zero until it is kept
}

func newCache(keep time.Duration, changes func(uint8) uint64) *cache {
	return &cache{keep: keep, changes: changes, reads: map[readKey]*sharedRead{}}
}

// get returns the outcome of a plain read: that of an equal one, or else of send.
func (c *cache) get(ctx context.Context, read core.Command, send func() ([]byte, error)) (reply []byte, shared bool, err error) {
	key := readKey{read.Unit, [mbwire.PairSize]byte(read.Payload)}
	for ctx.Err() == nil {
		r, first := c.join(key)
		if first {
			r.reply, r.err = send()
			r.abandoned = r.err != nil && (ctx.Err() != nil || !time.Now().Before(read.Deadline))
			c.finish(r)
			return r.reply, false, r.err
		}
		select {
		case <-r.done:
			if !r.abandoned {
				return r.reply, true, r.err
			}
		case <-ctx.Done():
		}
	}
	return nil, false, ctx.Err()
}

// join returns the read to share. If there was none, the caller must send and finish it.
func (c *cache) join(key readKey) (r *sharedRead, first bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changes := c.changes(key.unit)
	if r := c.reads[key]; r != nil && r.changes == changes && !r.expired(time.Now()) {
		return r, false
	}
	r = &sharedRead{key: key, changes: changes, done: make(chan struct{})}
	c.reads[key] = r
	return r, true
}

func (r *sharedRead) expired(now time.Time) bool {
	return !r.expires.IsZero() && !now.Before(r.expires)
}

// finish wakes those who wait for r, and keeps it if it has values.
func (c *cache) finish(r *sharedRead) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(r.done)
	if r.err != nil || mbwire.IsException(r.reply) {
		c.forget(r)
		return
	}
	now := time.Now()
	for len(c.kept) > 0 && (len(c.kept) == maxCached || c.kept[0].expired(now)) {
		c.forget(c.kept[0])
		c.kept[0] = nil
		c.kept = c.kept[1:]
	}
	r.expires = now.Add(c.keep)
	c.kept = append(c.kept, r)
}

func (c *cache) forget(r *sharedRead) {
	if c.reads[r.key] == r {
		delete(c.reads, r.key)
	}
}
