//go:build linux

package host

import "github.com/devsdk/devsdk/linux/internal/backend"

// connection is a descriptor that was opened off the owner, and what was found out about it.
type connection struct {
	fd       int
	closer   closer
	isSocket bool
	framing  framing
}

// openedWith ends an open, whose result is c unless there is an error.
func (p *port) openedWith(c connection, err error) {
	if err == nil {
		p.isSocket, p.framing = c.isSocket, c.framing
		err = p.adopt(c.fd)
	}
	if t, isTCP := c.closer.(tcp); isTCP && err == nil {
		err = t.connected(p)
	}
	if p.closing {
		err = backend.ErrInterrupted
	}
	p.opened(err)
}
