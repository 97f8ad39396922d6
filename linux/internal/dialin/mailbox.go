//go:build linux

package dialin

import (
	"fmt"
	"net"

	"github.com/devsdk/devsdk/core"
)

// Mailbox holds one device's newest connection until that is taken. Its listener's
// lock guards it.
type Mailbox struct {
	listener                *Listener
	registration, heartbeat string

	conn    *net.TCPConn
	newest  uint64 // the serial of the latest caller that it was given
	changed func()
}

// Expect returns the mailbox of the device whose connections begin with the given
// registration. If that is empty it gets them all, and must be the only one.
func (l *Listener) Expect(registration, heartbeat string) (*Mailbox, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.closed:
		return nil, fmt.Errorf("%w: %w", core.ErrClosed, errClosed)
	case l.mailboxes[""] != nil, registration == "" && len(l.mailboxes) > 0:
		return nil, fmt.Errorf("%w: a device with no registration cannot share its listener", core.ErrInvalid)
	case l.mailboxes[registration] != nil:
		return nil, fmt.Errorf("%w: the listener already has a device with the registration %+q", core.ErrInvalid, registration)
	}
	m := &Mailbox{listener: l, registration: registration, heartbeat: heartbeat, changed: func() {}}
	l.mailboxes[registration] = m
	return m, nil
}

// Watch has changed called whenever Take may have a new result. It is called on any
// goroutine with the lock held, and must only pass on the news.
func (m *Mailbox) Watch(changed func()) {
	m.listener.mu.Lock()
	defer m.listener.mu.Unlock()
	m.changed = changed
}

// Full reports whether a connection is waiting.
func (m *Mailbox) Full() bool {
	m.listener.mu.Lock()
	defer m.listener.mu.Unlock()
	return m.conn != nil
}

// Take removes the connection, whose registration has been read. It returns nil if
// there is none, and an error if none will come.
func (m *Mailbox) Take() (conn *net.TCPConn, err error) {
	m.listener.mu.Lock()
	defer m.listener.mu.Unlock()
	if m.listener.closed {
		return nil, errClosed
	}
	conn, m.conn = m.conn, nil
	return conn, nil
}

// Close forgets the device. It may be called more than once.
func (m *Mailbox) Close() {
	m.listener.mu.Lock()
	defer m.listener.mu.Unlock()
	if m.listener.mailboxes[m.registration] == m {
		delete(m.listener.mailboxes, m.registration)
		m.replace(nil)
	}
}

// replace closes the connection that is waiting, and puts c's in its place.
func (m *Mailbox) replace(c *caller) {
	if m.conn != nil {
		_ = m.conn.Close()
	}
	if m.conn = nil; c != nil {
		m.conn, m.newest = c.conn, c.serial
	}
	m.changed()
}

// Refusal returns why the latest caller was turned away, or nil.
func (l *Listener) Refusal() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.refusal
}
