//go:build linux

package main

import (
	"github.com/devsdk/devsdk/bench/internal/client"
	"github.com/devsdk/devsdk/bench/internal/responder"
	"github.com/devsdk/devsdk/bench/internal/work"
)

// onResponder has the clients take turns on one responder.
func onResponder(l *launcher, r row) (results, error) {
	devices, err := l.startResponder(r)
	if err != nil {
		return nil, err
	}
	return interleave(r, func(c contender) (turnFunc, error) {
		if c.daemon {
			return prepareDaemon(l, r, c, devices)
		}
		return prepareClient(l, r, c, devices)
	})
}

// onLine gives each client a paced line of its own, since a port has only one user.
func onLine(l *launcher, r row) (results, error) {
	all, err := interleave(r, func(c contender) (turnFunc, error) {
		line, err := l.start("the line", l.inRole("", role{Line: &r.line}), l.responderCPUs())
		if err != nil {
			return nil, err
		}
		if c.gateway {
			return prepareGateway(l, r, c, line)
		}
		return prepareClient(l, r, c, line)
	})
	readTime := r.line.ReadTime(work.Registers)
	for _, samples := range all {
		for _, s := range samples {
			// A turn ends with its last reply, before the gap that follows it.
			s[wireShare] = s[rate]*readTime.Seconds() - r.line.Gap().Seconds()/s[elapsed]
		}
	}
	return all, err
}

// prepareGateway puts the gateway between a line and several of simonvetter's clients.
func prepareGateway(l *launcher, r row, c contender, line *process) (turnFunc, error) {
	gateway, err := l.start(c.name, l.inRole(c.build, role{Gateway: &responder.Gateway{Line: line.greeting}}), l.clientCPUs(r))
	if err != nil {
		return nil, err
	}
	r.load = client.Load{Devices: 4, Depth: 1}
	return prepareClient(l, r, simonvetter, gateway)
}

// asServers measures servers, on the responder's CPU. Each is read by devsdk's callbacks.
func asServers(l *launcher, r row) (results, error) {
	reader := devsdk("the server's client", client.Callbacks, onRing)
	return interleave(r, func(c contender) (turnFunc, error) {
		cmd := l.inRole(c.build, role{Server: c.server})
		if c.source != "" {
			program, err := l.compile(c.source)
			if err != nil {
				return nil, err
			}
			cmd = command{args: []string{program}}
		}
		server, err := l.start(c.name, cmd, l.responderCPUs())
		if err != nil {
			return nil, err
		}
		return prepareClient(l, r, reader, server)
	})
}
