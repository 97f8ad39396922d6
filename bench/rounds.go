//go:build linux

package main

import (
	"errors"
	"time"

	"github.com/devsdk/devsdk/bench/internal/client"
)

// A turnFunc measures one client once.
type turnFunc func() (sample, error)

// interleave prepares every client of a row, and gives each a turn in each round. So
// whatever else the machine does falls on all alike.
func interleave(r row, prepare func(contender) (turnFunc, error)) (results, error) {
	turns := make([]turnFunc, len(r.clients))
	for i, c := range r.clients {
		var err error
		turns[i], err = prepare(c)
		if err != nil {
			return nil, err
		}
	}
	all := results{}
	for round := range r.rounds {
		for _, i := range order(round, len(turns)) {
			s, err := turns[i]()
			if err != nil {
				return nil, err
			}
			all[r.clients[i].name] = append(all[r.clients[i].name], s)
		}
	}
	return all, nil
}

// order rotates n clients by one place in each round. Each full rotation runs the other
// way from the last, so that no client always follows the same one.
func order(round, n int) []int {
	clients := make([]int, n)
	for place := range clients {
		clients[place] = (round + place) % n
		if round/n%2 == 1 {
			clients[place] = n - 1 - clients[place]
		}
	}
	return clients
}

// prepareClient starts a client of a far end, and warms it up.
func prepareClient(l *launcher, r row, c contender, farEnd *process) (turnFunc, error) {
	p, err := l.startClient(r, c, farEnd.greeting)
	if err != nil {
		return nil, err
	}
	n, err := turnSize(p, r)
	return func() (sample, error) { return measureTurn(p, farEnd, n) }, err
}

func measureTurn(p, farEnd *process, n int) (sample, error) {
	start := time.Now()
	before, beforeErr := farEnd.cpuTime()
	t, err := p.takeTurn(n)
	after, afterErr := farEnd.cpuTime()
	commands := float64(t.Commands)
	return sample{
		elapsed:       t.Elapsed.Seconds(),
		rate:          commands / t.Elapsed.Seconds(),
		busTime:       t.Elapsed.Seconds() / commands,
		cpu:           t.CPU.Seconds() / commands,
		p50:           t.P50.Seconds(),
		p99:           t.P99.Seconds(),
		serverCPU:     (after - before).Seconds() / commands,
		responderBusy: (after - before).Seconds() / time.Since(start).Seconds(),
	}, errors.Join(err, beforeErr, afterErr)
}

// turnSize returns what to ask of a client so that its turns are as long as the row's.
// Finding that out also warms the client up.
func turnSize(p *process, r row) (int, error) {
	if r.load.Pace != client.BackToBack {
		return int(r.turn / client.Period), nil
	}
	const trials = 4
	windows := r.load.Devices * r.load.Depth
	n, fastest := windows, 0.0
	for range trials {
		t, err := p.takeTurn(n)
		if err != nil {
			return 0, err
		}
		fastest = max(fastest, float64(n)/t.Elapsed.Seconds())
		n = max(int(fastest*r.turn.Seconds()), windows)
	}
	return n, nil
}
