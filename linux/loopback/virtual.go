//go:build linux

package loopback

import (
	"fmt"
	"sync/atomic"

	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/linux/internal/virtual"
)

var virtualPaths atomic.Uint64 // made so far

// freshVirtualAddress returns one that leads nowhere outside a bubble, and whose name
// says why in the error that trying it gives.
func freshVirtualAddress(kind address.Kind) string {
	const name = "only-in-synctest"
	switch kind {
	case address.TCP:
		return "tcp://" + name + ".invalid:0"
	case address.UDP:
		return "udp://:0"
	case address.Unix:
		return fmt.Sprintf("unix:///%s/socket%d", name, virtualPaths.Add(1))
	case address.UnixPacket:
		return fmt.Sprintf("unixpacket:///%s/socket", name)
	}
	return fmt.Sprintf("serial:///%s/tty%d", name, virtualPaths.Add(1))
}

// appearInBubble takes the address on the bubble's network, and touches no socket or
// file. The caller holds d.mu.
func (d *Device) appearInBubble() error {
	if err := virtual.Check(d.address); err != nil {
		return err
	}
	if d.address.Kind != address.Serial {
		return d.bubble.Listen(&d.address, d.acceptInBubble)
	}
	line, err := d.bubble.Plug(d.address)
	if err == nil {
		d.adopt(line)
	}
	return err
}

func (d *Device) acceptInBubble(socket *virtual.Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.present {
		d.adopt(socket)
	} else {
		socket.Close()
	}
}
