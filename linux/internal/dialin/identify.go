//go:build linux

package dialin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/address"
)

const (
	// endPause is the silence which shows that a registration is not the start of a
	// longer one. Without it, a stranger "meter10" could pass for "meter1".
	endPause = 100 * time.Millisecond
	// shownBytes is how much of a stranger's input is quoted.
	shownBytes = 64
)

// identify reads a caller's registration, and not a byte more: what follows may be
// a reply that the device owes.
func (l *Listener) identify(conn *net.TCPConn) (*Mailbox, error) {
	limit := time.Now().Add(l.config.IdentifyTimeout)
	buf := make([]byte, 2*address.MaxPacket+len("\r\n"))
	var first string
	var found match
	for found.undecided = true; found.undecided; {
		until := limit
		if found.mailbox != nil {
			until = time.Now().Add(endPause)
		}
		n, err := peek(conn, buf, len(first), until)
		if err != nil && first == "" {
			return nil, l.silenceCause(err)
		}
		if err != nil {
			break
		}
		first = string(buf[:n])
		found = l.match(first)
	}
	if found.mailbox == nil {
		return nil, fmt.Errorf("it began with %+q, which is no device's registration", first[:min(len(first), shownBytes)])
	}
	_, err := io.ReadFull(conn, buf[:found.size])
	return found.mailbox, err
}

func (l *Listener) silenceCause(err error) error {
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return fmt.Errorf("it sent nothing for %v", l.config.IdentifyTimeout)
	}
	return fmt.Errorf("it left without a registration: %w", err)
}

// peek waits until more than the given number of bytes have come, and copies them to
// buf without taking them.
func peek(conn *net.TCPConn, buf []byte, had int, until time.Time) (n int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	_ = conn.SetReadDeadline(until) // if that fails, so does the read
	defer func() { _ = conn.SetReadDeadline(time.Time{}) }()
	failed := raw.Read(func(fd uintptr) bool {
		if n, _, err = unix.Recvfrom(int(fd), buf, unix.MSG_PEEK); n == 0 && err == nil {
			err = io.EOF
		}
		return n > had || err != nil && !errors.Is(err, unix.EAGAIN)
	})
	return n, cmp.Or(failed, err)
}

// match is what a caller's first bytes mean if no more come.
type match struct {
	mailbox   *Mailbox // nil for a stranger
	size      int      // of the registration, with any line ending
	undecided bool     // more bytes could change this
}

// match looks for the longest registration that first begins with. One that is text
// must not run on into more text, unless that is its device's heartbeat.
func (l *Listener) match(first string) (found match) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var m *Mailbox
	for n := min(len(first), address.MaxPacket); n > 0 && m == nil; n-- {
		m = l.mailboxes[first[:n]]
	}
	if m != nil {
		found = m.match(first[len(m.registration):])
	}
	if !found.undecided {
		for registration := range l.mailboxes {
			found.undecided = found.undecided || len(registration) > len(first) && strings.HasPrefix(registration, first)
		}
	}
	return found
}

// match judges what follows m's registration.
func (m *Mailbox) match(rest string) match {
	found := match{mailbox: m, size: len(m.registration), undecided: rest == ""}
	next, _ := utf8.DecodeRuneInString(rest)
	switch {
	case strings.ContainsFunc(m.registration, notText), m.heartbeat != "" && strings.HasPrefix(rest, m.heartbeat):
	case strings.HasPrefix(rest, "\r\n"):
		found.size += len("\r\n")
	case next == '\r', next == '\n':
		found.size++
		found.undecided = rest == "\r"
	case !notText(next):
		return match{undecided: strings.HasPrefix(m.heartbeat, rest)}
	}
	return found
}

func notText(r rune) bool { return r == utf8.RuneError || !unicode.IsPrint(r) }
