//go:build linux

package monitor

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// turnWait is how long a request waits for its turn, and answerTimeout how long it may
	// then take: a large site's scrape on a small machine needs more than httpTimeout.
	turnWait      = 5 * time.Second
	answerTimeout = 30 * time.Second

	// readerPatience is how long in all an answer may wait for its reader, before a request
	// that needs its turn may cut it off. That request looks every readerCheck.
	readerPatience = time.Second
	readerCheck    = 100 * time.Millisecond
)

// turns lets a handler answer only so many requests at once, which bounds its memory.
type turns struct {
	handler http.Handler
	limit   int

	mu      sync.Mutex
	running []*answer
	waiting []*answer // at most one for each connection, with the newest last
}

// LimitRequests lets h answer only so many requests at once.
func LimitRequests(h http.Handler, limit int) http.Handler { return &turns{handler: h, limit: limit} }

func (t *turns) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a := &answer{ResponseWriter: w, turn: make(chan struct{})}
	t.enter(a)
	defer t.leave(a)
	if !t.await(r.Context(), a) {
		w.Header().Set("Retry-After", "1")
		http.Error(w, fmt.Sprintf("busy: %d such requests are being answered, which is the limit", t.limit), http.StatusServiceUnavailable)
		return
	}
	a.setDeadline(time.Now().Add(answerTimeout))
	t.handler.ServeHTTP(a, r)
}

func (t *turns) enter(a *answer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiting = append(t.waiting, a)
	t.admit()
}

func (t *turns) leave(a *answer) {
	t.mu.Lock()
	defer t.mu.Unlock()
	remove(&t.waiting, a)
	remove(&t.running, a)
	t.admit()
}

// admit gives a free turn to the newest request. The older ones may be a crowd of stalled
// readers, each of which would take readerPatience to find out.
func (t *turns) admit() {
	if len(t.running) < t.limit && len(t.waiting) > 0 {
		newest := t.waiting[len(t.waiting)-1]
		remove(&t.waiting, newest)
		t.running = append(t.running, newest)
		close(newest.turn)
	}
}

// await reports whether a's turn came in time.
func (t *turns) await(ctx context.Context, a *answer) bool {
	ctx, cancel := context.WithTimeout(ctx, turnWait)
	defer cancel()
	check := time.NewTicker(readerCheck)
	defer check.Stop()
	for {
		select {
		case <-a.turn:
			return true
		case <-ctx.Done():
			return false
		case <-check.C:
			t.cutOffStalled()
		}
	}
}

// cutOffStalled ends the oldest answer that is stalled. Until that
// one has left it is found again, so one waiting request never costs two answers.
func (t *turns) cutOffStalled() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.running, (*answer).stalled); i >= 0 && len(t.waiting) > 0 {
		t.running[i].cutOff()
	}
}

// answer is a response that knows how long it has waited for its reader.
type answer struct {
	http.ResponseWriter
	turn chan struct{} // closed when it may begin

	mu           sync.Mutex
	waited       time.Duration // in the writes that have returned
	writingSince time.Time     // zero between writes
	isCutOff     bool
}

func (a *answer) Write(b []byte) (int, error) {
	a.mu.Lock()
	a.writingSince = time.Now()
	a.mu.Unlock()
	n, err := a.ResponseWriter.Write(b)
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waited += time.Since(a.writingSince)
	a.writingSince = time.Time{}
	return n, err
}

// stalled reports whether the answer has used up readerPatience and is blocked now. The
// total alone is not enough: on a busy machine, even writes that never block add up.
func (a *answer) stalled() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.isCutOff || a.writingSince.IsZero() {
		return a.isCutOff
	}
	blocked := time.Since(a.writingSince)
	return blocked >= readerCheck && a.waited+blocked >= readerPatience
}

// cutOff fails the write under way and all later ones. The client sees a broken response,
// and never takes a part for the whole.
func (a *answer) cutOff() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.isCutOff = true
	a.setDeadline(time.Now())
}

func (a *answer) setDeadline(t time.Time) {
	_ = http.NewResponseController(a.ResponseWriter).SetWriteDeadline(t) // which only a closed connection refuses
}
