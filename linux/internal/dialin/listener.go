//go:build linux

// Package dialin accepts the connections of devices that dial in, and sorts them by
// their first bytes into a mailbox for each device. It runs on goroutines of its own,
// so a caller costs the owner nothing until it is known.
package dialin

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	// acceptPause is the wait after a failed accept, as when descriptors run out.
	acceptPause = 50 * time.Millisecond
	// warnEvery keeps a port scan from filling the log.
	warnEvery = time.Second
)

var (
	errNotAllowed = errors.New("its address is not in an allowed network")
	errCrowded    = errors.New("too many callers had yet to identify themselves, and it had waited longest")
	errClosed     = errors.New("the listener is closed")
)

// Config is as linux.ListenOptions, but for Warn.
type Config struct {
	Allow           []netip.Prefix
	MaxUnidentified int
	IdentifyTimeout time.Duration

	// Warn, unless nil, is told of the latest refusal and how many there have been, at
	// most once a second. It is called on the listener's goroutines.
	Warn func(refusal error, count int)
}

// LogTo returns a [Config.Warn] that writes to log, or nil if that is nil.
func LogTo(log *slog.Logger) func(error, int) {
	if log == nil {
		return nil
	}
	return func(refusal error, count int) { log.Warn("turned a caller away", "cause", refusal, "count", count) }
}

// Listener is safe for concurrent use.
type Listener struct {
	config  Config
	socket  *net.TCPListener
	running sync.WaitGroup

	mu           sync.Mutex
	closed       bool
	mailboxes    map[string]*Mailbox // by registration
	unidentified list.List           // of *caller, oldest first
	refusal      error               // the latest
	refused      int                 // since the latest warning
	warnedAt     time.Time
}

// caller is a connection that has been accepted.
type caller struct {
	conn   *net.TCPConn
	serial uint64        // later callers have higher ones
	place  *list.Element // nil unless it is unidentified
	done   chan struct{} // closed when it leaves its mailbox
}

// Listen binds an address. Callers wait in the kernel until Start.
func Listen(hostPort string, c Config) (*Listener, error) {
	network := "tcp"
	if a, err := netip.ParseAddrPort(hostPort); err == nil && a.Addr().Is4() {
		network = "tcp4" // or 0.0.0.0 would open the IPv6 addresses too
	}
	var plain net.ListenConfig
	plain.SetMultipathTCP(false) // which lacks the user timeout
	socket, err := plain.Listen(context.Background(), network, hostPort)
	if err != nil {
		return nil, err
	}
	c.Allow = slices.Clone(c.Allow)
	c.MaxUnidentified, c.IdentifyTimeout = cmp.Or(c.MaxUnidentified, 1024), cmp.Or(c.IdentifyTimeout, 10*time.Second)
	return &Listener{config: c, socket: socket.(*net.TCPListener), mailboxes: map[string]*Mailbox{}}, nil
}

// Start begins to accept callers.
func (l *Listener) Start() { l.running.Go(l.accept) }

// Port returns the port that is bound.
func (l *Listener) Port() uint16 { return l.socket.Addr().(*net.TCPAddr).AddrPort().Port() }

// Close frees the port, and closes every connection that has not been taken.
func (l *Listener) Close() {
	l.mu.Lock()
	l.closed = true
	_ = l.socket.Close()
	for l.unidentified.Len() > 0 {
		_ = l.removeOldest().conn.Close()
	}
	for _, m := range l.mailboxes {
		m.empty()
	}
	l.mu.Unlock()
	l.running.Wait()
}

func (l *Listener) accept() {
	for serial := uint64(1); ; serial++ {
		conn, err := l.socket.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			l.report(err)
			time.Sleep(acceptPause)
		default:
			if refused, why := l.admit(&caller{conn: conn, serial: serial}); refused != nil {
				l.refuse(refused, why)
			}
		}
	}
}

// admit takes a new caller, and returns one that must be refused, if any. In a crowd
// that is the oldest: a device registers at once, so silent callers cannot keep it out.
func (l *Listener) admit(c *caller) (refused *caller, why error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch only := l.mailboxes[""]; {
	case l.closed:
		return c, errClosed
	case !l.allows(c):
		return c, errNotAllowed
	case only != nil:
		only.enqueue(c)
		return nil, nil
	case l.unidentified.Len() >= l.config.MaxUnidentified:
		refused, why = l.removeOldest(), errCrowded
	}
	c.place = l.unidentified.PushBack(c)
	l.running.Go(func() {
		m, err := l.identify(c.conn)
		if err := l.deliver(c, m, err); err != nil {
			l.refuse(c, err)
		}
	})
	return refused, why
}

func (l *Listener) allows(c *caller) bool {
	from := c.conn.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone("")
	return len(l.config.Allow) == 0 || slices.ContainsFunc(l.config.Allow, func(p netip.Prefix) bool {
		return p.Contains(from) || p.Addr().Is4In6() && p.Contains(netip.AddrFrom16(from.As16()))
	})
}

func (l *Listener) removeOldest() *caller {
	c := l.unidentified.Remove(l.unidentified.Front()).(*caller)
	c.place = nil
	return c
}

// deliver acts on the result of identify, and returns why c must be refused.
func (l *Listener) deliver(c *caller, m *Mailbox, err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.place == nil {
		return nil // whoever removed it closes it
	}
	l.unidentified.Remove(c.place)
	c.place = nil
	switch {
	case err != nil:
		return err
	case l.mailboxes[m.registration] != m:
		return errors.New("its device has been closed")
	case c.serial < m.newest:
		return errors.New("its device has dialled again since")
	}
	m.dismiss(anyCaller) // the newest connection supersedes one that is waiting
	m.add(c)
	return nil
}

func (l *Listener) refuse(c *caller, why error) {
	l.report(fmt.Errorf("%s was refused: %w", c.conn.RemoteAddr(), why))
	_ = c.conn.Close()
}

func (l *Listener) report(refusal error) {
	l.mu.Lock()
	l.refusal = refusal
	l.refused++
	count, due := l.refused, time.Since(l.warnedAt) >= warnEvery
	if due {
		l.refused, l.warnedAt = 0, time.Now()
	}
	l.mu.Unlock()
	if due && l.config.Warn != nil {
		l.config.Warn(refusal, count)
	}
}
