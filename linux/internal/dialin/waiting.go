//go:build linux

package dialin

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Without a registration, nothing tells a device that dials again from a second device.
// So a caller never replaces the connection in use. It waits until that ends, which a
// dead one does by the link's own timeouts.
//
// If the connection in use sends data after a caller came, the caller is a rival: another
// device, which is never taken. Its connection is left open. If it were closed the rival
// would dial again, and be first in line the next time that the device reconnects.

const (
	// maxWaiting bounds the callers that wait for a device with no registration.
	maxWaiting = 16

	// warnAfter lets the end of an old connection be noticed, so that a device which only
	// reconnects causes no warning.
	warnAfter = time.Second
)

// enqueue adds a caller to those that wait for a device with no registration.
func (m *Mailbox) enqueue(c *caller) {
	m.dismiss(hasLeft)
	if len(m.waiting) == maxWaiting {
		oldest := m.waiting[0]
		m.dismiss(func(other *caller) bool { return other == oldest })
	}
	m.add(c)
	m.listener.running.Go(func() { m.warnOf(c) })
}

// warnOf reports a caller once, if it waits while another has the device's place.
func (m *Mailbox) warnOf(c *caller) {
	ticker := time.NewTicker(warnAfter)
	defer ticker.Stop()
	for {
		select {
		case <-c.done:
			return
		case <-ticker.C:
		}
		if why := m.obstacle(c); why != nil {
			m.listener.report(fmt.Errorf("%s is kept waiting: %w", c.conn.RemoteAddr(), why))
			return
		}
	}
}

// obstacle returns what keeps c from being taken, or nil if it waits only for the link.
func (m *Mailbox) obstacle(c *caller) error {
	m.listener.mu.Lock()
	defer m.listener.mu.Unlock()
	switch {
	case !slices.Contains(m.waiting, c):
		return nil
	case m.holder != nil:
		return fmt.Errorf("%s has the device's place, and without an id the two cannot be told apart", m.holder)
	case m.isRival(c):
		return errors.New("it called while the device was answering on another connection")
	}
	return nil
}

// Newest returns the serial of the latest caller, for [Mailbox.MarkRivals].
func (m *Mailbox) Newest() uint64 {
	m.listener.mu.Lock()
	defer m.listener.mu.Unlock()
	return m.newest
}

// MarkRivals says that the connection in use has sent data since the callers up to the
// given serial came.
func (m *Mailbox) MarkRivals(serial uint64) {
	m.listener.mu.Lock()
	defer m.listener.mu.Unlock()
	m.rivals = serial
}

// DismissRivals closes the rivals' connections. It is for a device that has not come
// back: one of them may be its successor, and can now dial in as the device.
func (m *Mailbox) DismissRivals() {
	m.listener.mu.Lock()
	defer m.listener.mu.Unlock()
	m.dismiss(m.isRival)
}

// isRival reports whether c called while the device was answering on another connection.
// A caller with the device's registration is the device, whenever it called.
func (m *Mailbox) isRival(c *caller) bool {
	return m.registration == "" && c.serial <= m.rivals
}

// hasLeft reports whether a caller's connection has ended with nothing to be read.
func hasLeft(c *caller) bool {
	raw, err := c.conn.SyscallConn()
	if err != nil {
		return true
	}
	var n int
	_ = raw.Control(func(fd uintptr) { // which fails only for a closed connection
		n, _, err = unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK)
	})
	return n <= 0 && !errors.Is(err, unix.EAGAIN)
}
