//go:build linux

package mqtt

import (
	"fmt"
	"net"
	"sync"
)

const (
	// maxReplyRoute limits the bytes of a [replyRoute].
	maxReplyRoute = 8 << 10

	// maxUnanswered limits the bytes that set-points take until their results have left. Each
	// counts with its message and with setPointOverhead, which makes about 100,000 short ones.
	maxUnanswered    = 64 << 20
	setPointOverhead = 600
)

// replyRoute is where the result of a set-point goes.
type replyRoute struct {
	result      string // a topic
	response    string // a second topic, if the sender named one
	correlation []byte
}

func (r replyRoute) size() int { return len(r.result) + len(r.response) + len(r.correlation) }

// results holds the results of set-points until the publisher takes them, across connections.
// Room for a result is reserved before anything is written, so every write has one.
type results struct {
	ready signal

	mu       sync.Mutex
	queue    []pendingResult
	reserved int // bytes
}

type pendingResult struct {
	payload []byte
	to      replyRoute
	room    int
}

// reserve makes room for the result of a set-point, and returns how much.
func (r *results) reserve(to replyRoute, payload []byte) (room int, err error) {
	if to.size() > maxReplyRoute {
		return 0, fmt.Errorf("its topics and correlation data have more than %d bytes", maxReplyRoute)
	}
	room = setPointOverhead + 2*to.size() + len(payload) // a result repeats the names in its topic
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.reserved+room > maxUnanswered {
		return 0, fmt.Errorf("%d MiB of others are still to be answered", maxUnanswered>>20)
	}
	r.reserved += room
	return room, nil
}

func (r *results) add(result pendingResult) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.queue = append(r.queue, result)
	r.ready.raise()
}

func (r *results) waiting() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.queue)
}

// publish sends up to so many results. One that fails is not tried again, since it may be
// the very message for which the broker ends the connection. Only the publisher calls it.
func (r *results) publish(out *outbox, most int) error {
	defer func() {
		if r.waiting() > 0 {
			r.ready.raise()
		}
	}()
	for range min(most, r.waiting()) {
		select {
		case <-out.conn.done():
			return net.ErrClosed
		default:
		}
		if err := r.take().publish(out); err != nil {
			return err
		}
	}
	return nil
}

func (r *results) take() pendingResult {
	r.mu.Lock()
	defer r.mu.Unlock()
	first := r.queue[0]
	r.queue[0] = pendingResult{}
	r.queue = r.queue[1:]
	r.reserved -= first.room
	return first
}

func (p pendingResult) publish(out *outbox) error {
	err := out.sendPaced(&message{kind: kindResult, topic: p.to.result, payload: p.payload, correlation: p.to.correlation})
	if err != nil || p.to.response == "" {
		return err
	}
	return out.send(&message{kind: kindResponse, topic: p.to.response, payload: p.payload, correlation: p.to.correlation})
}
