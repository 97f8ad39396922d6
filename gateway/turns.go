//go:build linux

package gateway

import (
	"context"
	"slices"
	"sync"
)

// turns lets clients into the driver in the order in which they ask. A client
// asks for one request at a time, so it goes to the back after each. Only a few
// are let in at once because the driver takes turns among units, and would give
// a unit with one client as much of the bus as a unit with fifty.
//
// A unit is in doubt from a command that it did not answer until one that it
// does. The driver may be holding it, so its commands take up no room, and it
// gets one at a time: its other clients keep their places and are passed over.
type turns struct {
	depth int

	mu    sync.Mutex
	line  []*waiter
	load  int // commands in the driver for units that are not in doubt
	units [256]unitLoad
}

type unitLoad struct {
	commands int
	doubted  bool
}

func (u unitLoad) weight() int {
	if u.doubted {
		return 0
	}
	return u.commands
}

type waiter struct {
	unit uint8
	turn chan struct{}
}

// enter waits for a turn, which leave must end, or for the end of ctx.
func (t *turns) enter(ctx context.Context, unit uint8) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w := t.join(unit)
	select {
	case <-w.turn:
		return nil
	case <-ctx.Done():
		t.quit(w)
		return ctx.Err()
	}
}

func (t *turns) join(unit uint8) *waiter {
	t.mu.Lock()
	defer t.mu.Unlock()
	w := &waiter{unit, make(chan struct{})}
	t.line = append(t.line, w)
	t.advance()
	return w
}

// quit takes w out of the line, or gives back the turn that came meanwhile.
func (t *turns) quit(w *waiter) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.Index(t.line, w); i >= 0 {
		t.line = slices.Delete(t.line, i, i+1)
		return
	}
	t.adjust(w.unit, -1, t.units[w.unit].doubted)
	t.advance()
}

func (t *turns) leave(unit uint8, answered bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.adjust(unit, -1, !answered)
	t.advance()
}

func (t *turns) doubts(unit uint8) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.units[unit].doubted
}

func (t *turns) advance() {
	for i := 0; i < len(t.line) && t.load < t.depth; {
		w := t.line[i]
		u := t.units[w.unit]
		if u.doubted && u.commands > 0 {
			i++
			continue
		}
		t.line = slices.Delete(t.line, i, i+1)
		t.adjust(w.unit, +1, u.doubted)
		close(w.turn)
	}
}

func (t *turns) adjust(unit uint8, commands int, doubted bool) {
	u := &t.units[unit]
	t.load -= u.weight()
	*u = unitLoad{u.commands + commands, doubted}
	t.load += u.weight()
}
