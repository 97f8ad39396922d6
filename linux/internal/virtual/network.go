package virtual

import (
	"errors"
	"fmt"
	"sync"
	"syscall"

	"github.com/devsdk/devsdk/internal/address"
)

// firstFreePort is where the search for a free TCP port begins.
const firstFreePort = 49152

var errAbsent = errors.New("no loopback device of this synctest bubble is there, and a real socket or port cannot be reached from one")

// place is an address in one bubble, so tests that run in parallel may use the same.
type place struct {
	bubble  Bubble
	address address.Address
}

func (b Bubble) place(a address.Address) place {
	a.Line = address.Line{} // a serial port is the same port at any baud rate
	return place{b, a}
}

// network has the devices of all bubbles. Each is a function that connects to it.
var network = struct {
	sync.Mutex
	devices map[place]func() (*pipe, error)
}{devices: map[place]func() (*pipe, error){}}

// Check returns an error for a kind of link that the network does not carry.
func Check(a address.Address) error {
	if a.Kind != address.TCP && a.Kind != address.Unix && a.Kind != address.Serial {
		return Refuse(fmt.Sprintf("%s is not a tcp, unix or serial address, and so", a))
	}
	return nil
}

// Listen puts a socket at a, until Leave. If a is on TCP port 0, it is changed to a free one.
// Each connection is passed to accept, on the owner of the loop that made it.
func (b Bubble) Listen(a *address.Address, accept func(*Conn)) error {
	return b.take(a, func() (*pipe, error) {
		p := newPipe(false)
		accept(&Conn{p})
		return p, nil
	})
}

// Plug puts a serial port at a, until Leave. It returns the device's end of the line,
// which lasts while the port is opened and closed.
func (b Bubble) Plug(a address.Address) (*Conn, error) {
	p := newPipe(true)
	if err := b.take(&a, func() (*pipe, error) { return p, nil }); err != nil {
		return nil, err
	}
	return &Conn{p}, nil
}

func (b Bubble) take(a *address.Address, connect func() (*pipe, error)) error {
	network.Lock()
	defer network.Unlock()
	if a.Kind == address.TCP && a.Port == 0 {
		a.Port = firstFreePort
		for network.devices[b.place(*a)] != nil {
			a.Port++
		}
	}
	if network.devices[b.place(*a)] != nil {
		return fmt.Errorf("%s: %w", a, syscall.EADDRINUSE)
	}
	network.devices[b.place(*a)] = connect
	return nil
}

// Leave frees an address. The connections that were made to it go on.
func (b Bubble) Leave(a address.Address) {
	network.Lock()
	defer network.Unlock()
	delete(network.devices, b.place(a))
}

func (b Bubble) connect(a address.Address) (*pipe, error) {
	network.Lock()
	connect := network.devices[b.place(a)]
	network.Unlock()
	if connect == nil {
		return nil, errAbsent
	}
	return connect()
}
