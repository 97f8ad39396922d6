//go:build linux

package site

import (
	"fmt"
	"log/slog"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/owed"
	"github.com/devsdk/devsdk/internal/logthrottle"
)

type runningLink struct {
	*Link
	note *owed.Note

	// discovering has room for one. On a slow bus, many discoveries at once would all
	// run out of time in the link's queue.
	discovering chan struct{}
}

func (s *Site) startLink(c *LinkConfig) error {
	if s.links[c.identity()] != nil {
		return nil
	}
	note := s.notes.Find(c.Address)
	o := c.Options
	o.Owed = note.Owed
	// Each link has its own throttle, so that one which flaps does not hide the others.
	o.Name, o.Logger = c.Name, logthrottle.New(slog.New(linkHandler{s.log.Handler()}))
	device, err := s.loop.Open(c.Address, o)
	if err != nil {
		return fmt.Errorf("link %q: %w", c.Name, err)
	}
	s.links[c.identity()] = &runningLink{&Link{Name: c.Name, Address: device.Address(), Device: device}, note, make(chan struct{}, 1)}
	return nil
}

// closeLinks stops all at once, since each may wait a while for a reply that it is owed.
func (s *Site) closeLinks(links []*runningLink) {
	for _, l := range links {
		l.Device.PostStop()
	}
	for _, l := range links {
		_ = l.Device.Close() // which fails only in a callback
		if err := l.note.Leave(l.Device.Owed()); err != nil {
			s.log.Warn("left no note", "link", l.Name, "cause", err)
		}
	}
}

// checkClosed reports books that do not balance, or in which a command has not ended.
func (l *Link) checkClosed() error {
	b := l.Device.Snapshot()
	if err := b.Check(); err != nil {
		return fmt.Errorf("link %q: %w", l.Name, err)
	}
	if b.Pending+b.Live > 0 {
		return fmt.Errorf("link %q: %d commands are pending and %d live after the stop", l.Name, b.Pending, b.Live)
	}
	return nil
}

// linkHandler logs as a link what the driver calls a device, which in a site is a unit.
type linkHandler struct{ slog.Handler }

func (h linkHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	for i := range attrs {
		if attrs[i].Key == "device" {
			attrs[i].Key = "link"
		}
	}
	return h.Handler.WithAttrs(attrs)
}
