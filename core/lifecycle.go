package core

import "math"

// State returns the device's state.
func (m *Machine) State() State { return m.state }

// Generation returns the generation that new tickets carry.
func (m *Machine) Generation() uint32 { return m.shared.generation.Load() }

// Up makes a starting device ready. In any other state it does nothing.
func (m *Machine) Up() {
	if m.state == StateStarting {
		m.state = StateReady
	}
}

// Down fails a device that is starting or ready, and every live command.
func (m *Machine) Down(cause error) {
	if m.state == StateStarting || m.state == StateReady {
		m.leave(StateFailed, Failed, cause)
	}
}

// Restart starts a failed device again in a new generation. After the last
// one it returns [ErrExhausted], and the device stays failed.
func (m *Machine) Restart() error {
	if m.state != StateFailed {
		return nil
	}
	if m.Generation() == math.MaxUint32 {
		m.cause = ErrExhausted
		return ErrExhausted
	}
	m.history.makeWayFor(m.shared.generation.Add(1))
	m.state, m.cause = StateStarting, errStarting
	return nil
}

// Stop closes the ingress and cancels every live command. What is still
// pending is rejected by [Machine.Admit].
func (m *Machine) Stop() {
	m.shared.Close()
	if m.state < StateStopping {
		m.leave(StateStopping, Cancelled, ErrClosed)
	}
}

// Finish closes a stopping device, unless a ticket is still pending or a call of
// [Slots.Cancel] is under way.
func (m *Machine) Finish() {
	if m.state == StateStopping && !m.Pending() && m.shared.barCancels() {
		m.state, m.kept = StateClosed, noSlot
		m.shared.rooms.rest = nil // only a pending Submit or a Cancel would look at it
	}
}

func (m *Machine) leave(to State, ending Kind, cause error) {
	m.state, m.cause = to, cause
	for m.live.count > 0 {
		m.end(&m.live.bySlot[m.live.earliest().slot], ending, nil, cause)
	}
}
