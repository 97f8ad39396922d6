//go:build linux

package site

import (
	"context"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/app/listen"
	"github.com/devsdk/devsdk/internal/app/report"
)

// spareDescriptors are kept free by a reload, for what comes and goes: requests over HTTP,
// new clients of a gateway, name look-ups, and the files that the next reload reads.
const spareDescriptors = 16

// descriptors returns how many a site holds once all its links are up, apart from clients.
// An output is taken to need one.
func (c *Config) descriptors() int {
	dialInPorts := map[string]bool{} // links that dial in to one port share its listener
	for _, l := range c.Links {
		if a, err := address.Parse(l.Address); err == nil && a.Kind == address.Listen {
			dialInPorts[a.HostPort()] = true
		}
	}
	return len(c.Links) + len(dialInPorts) + len(c.Gateways) + len(c.Outputs)
}

// openDescriptors returns how many the process has, or none if /proc cannot say.
func openDescriptors() int {
	entries, _ := os.ReadDir("/proc/self/fd")
	return max(0, len(entries)-1) // one was the folder's own
}

// checkDescriptors refuses a site whose links would leave none for HTTP, the gateways or
// the reload that would undo it. One that needs no more than the running site always passes.
func (s *Site) checkDescriptors(next *Config) error {
	wanted, running := next.descriptors(), s.config.descriptors()
	if wanted <= running {
		return nil
	}
	needed := s.ownDescriptors + wanted
	if running > 0 {
		needed += spareDescriptors
	}
	for _, g := range s.running.gateways {
		needed += g.Gateway.Snapshot().Clients
	}
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return os.NewSyscallError("getrlimit", err)
	}
	if uint64(needed) > limit.Cur {
		return fmt.Errorf("the site needs %d descriptors, with %s, and the limit is %d; raise ulimit -Hn, or the service's LimitNOFILE, and restart",
			needed, report.Plural(len(next.Links), "link"), limit.Cur)
	}
	return nil
}

// PortError is a port for clients that cannot be opened.
type PortError struct {
	Listen string // as the gateway or the server has it
	Err    error
}

func (e *PortError) Error() string { return e.Err.Error() }

// Unwrap returns Err.
func (e *PortError) Unwrap() error { return e.Err }

// ports returns the addresses on which a site takes clients.
func (c *Config) ports() (all []string) {
	for _, g := range c.Gateways {
		all = append(all, g.Listen)
	}
	for _, o := range c.Outputs {
		if server, ok := o.(Server); ok {
			_, where := server.Listen()
			all = append(all, where)
		}
	}
	return all
}

// tryNewPorts opens and closes each port for clients that the running site does not have.
func (s *Site) tryNewPorts(ctx context.Context, next *Config) error {
	var ours listen.Claims
	for _, l := range s.config.Links {
		a, _ := address.Parse(l.Address) // it was opened, as were those below
		ours.Add(listen.Claim{Address: a})
	}
	for _, where := range s.config.ports() {
		a, _ := listen.Parse(where)
		ours.Add(listen.Claim{Address: a, Serves: true})
	}
	for _, where := range next.ports() {
		a, err := listen.Parse(where)
		if err != nil {
			return &PortError{where, err}
		}
		if ours.Rival(listen.Claim{Address: a, Serves: true}) != nil {
			continue
		}
		port, err := listen.Open(ctx, a)
		if err != nil {
			return &PortError{where, err}
		}
		port.Close()
	}
	return nil
}
