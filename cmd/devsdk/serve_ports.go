//go:build linux

package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/clientport"
	"github.com/devsdk/devsdk/cmd/devsdk/internal/netaddr"
	"github.com/devsdk/devsdk/internal/address"
)

// port is the address of a link, a gateway or the web server.
type port struct {
	address address.Address
	serves  bool   // it is for clients, and not for a device
	user    string // such as: link "bus"
	line    int
}

// resource is what only one user can have, unless they listen on different hosts.
type resource struct{ kind, name string }

// resource returns false for an address that any number can use, as to connect to.
func (p *port) resource() (r resource, host string, exclusive bool) {
	switch a := p.address; {
	case a.Kind == address.Serial:
		path, err := filepath.EvalSymlinks(a.Path) // as from /dev/serial/by-id
		if err != nil {
			path = filepath.Clean(a.Path)
		}
		return resource{"serial port", path}, "", true
	case p.serves || a.Kind == address.Listen:
		return resource{"TCP port", fmt.Sprint(a.Port)}, a.Host, a.Port != 0
	case a.ReachesSerialLine():
		return resource{"serial port", strings.ToLower(a.HostPort())}, "", true
	default:
		return resource{"UDP port", fmt.Sprint(a.LocalPort)}, "", a.LocalPort != 0
	}
}

// ports are those that a site has to itself.
type ports struct {
	served []port
	users  map[resource][]port
}

// rival returns the port that p cannot be used together with, if there is one.
func (ps *ports) rival(p port) (port, bool) {
	if r, host, exclusive := p.resource(); exclusive {
		for _, other := range ps.users[r] {
			if _, otherHost, _ := other.resource(); netaddr.Overlap(host, otherHost) {
				return other, true
			}
		}
	}
	return port{}, false
}

// claim adds a port to the site's, or records that it is taken.
func (l *siteLoader) claim(p port) {
	ps := &l.config.ports
	r, _, exclusive := p.resource()
	if other, taken := ps.rival(p); taken {
		hint := ""
		if !p.serves && !other.serves && r.kind == "serial port" {
			hint = "; the devices on a bus share one link"
		}
		l.file.Mistakef(p.line, "the %s %s is already taken by %s on line %d%s", r.kind, r.name, other.user, other.line, hint)
		return
	}
	if ps.users == nil {
		ps.users = map[resource][]port{}
	}
	if exclusive {
		ps.users[r] = append(ps.users[r], p)
	}
	if exclusive && p.serves {
		ps.served = append(ps.served, p)
	}
}

// tryNew opens and closes each port for clients that the running site does not have.
func (ps *ports) tryNew(ctx context.Context, file string, running *ports) error {
	for _, p := range ps.served {
		if _, ours := running.rival(p); ours {
			continue
		}
		opened, err := clientport.Open(ctx, p.address)
		if err != nil {
			return fmt.Errorf("%s:%d: %w", file, p.line, err)
		}
		opened.Close()
	}
	return nil
}
