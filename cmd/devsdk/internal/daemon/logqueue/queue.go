//go:build linux

package logqueue

import (
	"slices"
	"sync"
	"sync/atomic"
)

// queue passes lines from any goroutine to the one that writes them. Its lock is
// never held during output.
type queue struct {
	dropped atomic.Uint64 // lines that found no room, or could not be written

	mu      sync.Mutex
	changed sync.Cond
	waiting batch
	closed  bool
}

// batch is consecutive lines, and the number of those after them that found no room.
type batch struct {
	lines        [][]byte
	size         int
	droppedAfter uint64
}

func (b *batch) empty() bool { return len(b.lines) == 0 && b.droppedAfter == 0 }

// Write queues one line, or drops it. After a drop even a short line is not
// added to that batch, so that the gap is in one place.
func (q *queue) Write(line []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if b := &q.waiting; b.droppedAfter > 0 || b.size+len(line) > maxQueued {
		b.droppedAfter++
		q.dropped.Add(1)
	} else {
		b.lines = append(b.lines, slices.Clone(line))
		b.size += len(line)
	}
	q.changed.Signal()
	return len(line), nil
}

// take waits for a batch. It returns false once the queue is closed and empty.
func (q *queue) take() (b batch, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.waiting.empty() && !q.closed {
		q.changed.Wait()
	}
	b, q.waiting = q.waiting, batch{}
	return b, !b.empty()
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.changed.Signal()
}
