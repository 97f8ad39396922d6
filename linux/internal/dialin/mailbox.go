//go:build linux

package dialin

import (
	"fmt"
	"net"
	"slices"

	"github.com/devsdk/devsdk/core"
)

// Mailbox holds the connections for one device until they are taken. Its listener's lock
// guards it.
//
// With a registration it holds only the newest, which supersedes the one in use. Without
// one, callers wait for their turn as waiting.go describes.
type Mailbox struct {
	listener                *Listener
	registration, heartbeat string

	waiting []*caller // oldest first
	newest  uint64    // the serial of the latest caller that it was given
	changed func()

	holder net.Addr // where the connection in use comes from; nil if there is none
	rivals uint64   // waiting callers up to this serial are known not to be the device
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

// Superseded reports whether the device has registered on a newer connection.
func (m *Mailbox) Superseded() bool {
	m.listener.mu.Lock()
	defer m.listener.mu.Unlock()
	return m.registration != "" && len(m.waiting) > 0
}

// Take removes the newest connection that may be the device's, whose registration has
// been read. It returns nil if there is none, and an error if none will come.
func (m *Mailbox) Take() (*net.TCPConn, error) {
	m.listener.mu.Lock()
	defer m.listener.mu.Unlock()
	if m.listener.closed {
		return nil, errClosed
	}
	if m.registration == "" {
		m.dismiss(hasLeft)
	}
	last := len(m.waiting) - 1
	if last < 0 || m.isRival(m.waiting[last]) {
		return nil, nil
	}
	c := m.waiting[last]
	m.waiting = slices.Delete(m.waiting, last, last+1)
	close(c.done)
	m.holder = c.conn.RemoteAddr()
	return c.conn, nil
}

// Vacate says that the connection which was taken has ended.
func (m *Mailbox) Vacate() {
	m.listener.mu.Lock()
	defer m.listener.mu.Unlock()
	m.holder = nil
}

// Close forgets the device. It may be called more than once.
func (m *Mailbox) Close() {
	m.listener.mu.Lock()
	defer m.listener.mu.Unlock()
	if m.listener.mailboxes[m.registration] == m {
		delete(m.listener.mailboxes, m.registration)
		m.empty()
	}
}

// add puts a caller's connection in the mailbox.
func (m *Mailbox) add(c *caller) {
	c.done = make(chan struct{})
	m.waiting = append(m.waiting, c)
	m.newest = c.serial
	m.changed()
}

// empty closes every connection that is waiting.
func (m *Mailbox) empty() {
	m.dismiss(anyCaller)
	m.changed()
}

// dismiss closes the connections of the waiting callers that it is told to.
func (m *Mailbox) dismiss(goes func(*caller) bool) {
	m.waiting = slices.DeleteFunc(m.waiting, func(c *caller) bool {
		if !goes(c) {
			return false
		}
		close(c.done)
		_ = c.conn.Close()
		return true
	})
}

func anyCaller(*caller) bool { return true }

// Refusal returns why the latest caller was turned away, or nil.
func (l *Listener) Refusal() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.refusal
}
