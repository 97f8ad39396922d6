//go:build linux

package host

import (
	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

// rebinder is the transport of a kind that carries datagrams.
type rebinder interface {
	// rebind is [backend.DatagramPort.Rebind] for an open descriptor.
	rebind(fd int) error
}

// datagramPort implements [backend.DatagramPort].
type datagramPort struct {
	*port
	rebindErr error
}

func newDatagramPort(p *port) backend.DatagramPort {
	p.isDatagram, p.emptyRead = true, nil
	return &datagramPort{port: p}
}

func (p *datagramPort) Open(deadline core.Time) {
	p.rebindErr = nil
	p.port.Open(deadline)
}

func (p *datagramPort) Rebind() { p.rebindErr = p.transport.(rebinder).rebind(p.fd) }

func (p *datagramPort) Write(buf []byte, deadline core.Time) {
	if p.rebindErr != nil {
		p.complete(backend.Write, 0, p.rebindErr)
		return
	}
	p.port.Write(buf, deadline)
}
