//go:build linux

package main

import (
	"fmt"
	"time"

	"github.com/devsdk/devsdk/bench/internal/client"
	"github.com/devsdk/devsdk/bench/internal/responder"
	"github.com/devsdk/devsdk/linux"
)

var (
	onRing  = linux.LoopOptions{Backend: linux.Uring}
	onEpoll = linux.LoopOptions{Backend: linux.Epoll}

	callbacks   = devsdk("devsdk", client.Callbacks, onRing)
	epoll       = devsdk("devsdk-epoll", client.Callbacks, onEpoll)
	do          = devsdk("devsdk-do", client.Do, onRing)
	twin        = devsdk("twin", client.Callbacks, onRing)
	depthOne    = contender{name: "devsdk-depth1", Client: client.Client{Kind: client.Callbacks, Loop: onRing, Queues: 1}}
	stdlib      = contender{name: "stdlib", Client: client.Client{Kind: client.Stdlib}}
	simonvetter = contender{name: "simonvetter", Client: client.Client{Kind: client.Simonvetter}}
	libmodbus   = contender{name: "libmodbus", source: "libmodbus.c"}
	ring        = contender{name: "c-ring", source: "ring.c"}
)

// pollers are the clients of the polling rows. One whose name begins with "devsdk" gets
// the ratios.
var pollers = []contender{
	callbacks,
	devsdk("devsdk-poller", client.Poller, onRing),
	simonvetter,
}

func devsdk(name string, kind client.Kind, loop linux.LoopOptions) contender {
	return contender{name: name, Client: client.Client{Kind: kind, Loop: loop}}
}

var sections = []section{throughput, blocking, polling, burst, noise, memory, instructions}

var throughput = section{
	title:   "Throughput",
	measure: measureTurns,
	rows:    shapes(callbacks, epoll, do, stdlib, simonvetter, libmodbus, ring),
	columns: []column{
		figure(rate), figure(cpu), figure(responderBusy),
		ratio(rate, "the faster library", simonvetter, libmodbus), ratioTo(rate, stdlib), ratioTo(rate, ring),
	},
	compared: []metric{rate, cpu},
}

func shapes(clients ...contender) []row {
	wide := shape(256, 1, clients...)
	wide.rounds, wide.turn = 15, 100*time.Millisecond // so that each device has tens of commands
	return []row{shape(1, 1, clients...), wide, shape(16, 16, clients...), shape(1, 64, clients...)}
}

func shape(devices, depth int, clients ...contender) row {
	return row{
		name: fmt.Sprintf("%dx%d", devices, depth), clients: clients,
		load:   client.Load{Devices: devices, Depth: depth},
		rounds: 40, turn: 35 * time.Millisecond,
	}
}

var blocking = section{
	title:    "`Do` at 1x1",
	measure:  measureTurns,
	rows:     inBothPlacements(shape(1, 1, do, simonvetter).named("do")),
	columns:  []column{figure(rate), figure(cpu), ratioTo(rate, simonvetter), ratioTo(cpu, simonvetter)},
	compared: []metric{rate, cpu},
}

var polling = section{
	title:    "Polling",
	measure:  measureTurns,
	rows:     inBothPlacements(polls("poll-200", 200, client.Spread, pollers...), polls("poll-2000", 2000, client.Spread, pollers...)),
	columns:  []column{figure(rate), figure(p50), figure(p99), figure(cpu), ratioTo(cpu, simonvetter)},
	compared: []metric{cpu},
}

var burst = section{
	title:    "Polls that fall due together",
	measure:  measureTurns,
	rows:     inBothPlacements(polls("burst", 2000, client.Together, callbacks, simonvetter)),
	columns:  []column{figure(rate), figure(cpu), figure(p50), figure(p99), ratioTo(p99, simonvetter)},
	compared: []metric{p99},
}

func polls(name string, devices int, pace client.Pace, clients ...contender) row {
	return row{
		name: name, clients: clients,
		load:      client.Load{Devices: devices, Depth: 1, Pace: pace},
		responder: responder.Devices{Meter: true, MinDelay: 2 * time.Millisecond, MaxDelay: 10 * time.Millisecond},
		rounds:    9, turn: 3 * client.Period,
	}
}

var noise = section{
	title:   "Noise",
	measure: measureTurns,
	rows: []row{
		shape(1, 1, callbacks, twin).named("noise-1x1"),
		shape(16, 16, callbacks, twin).named("noise-16x16"),
		polls("noise-poll", 200, client.Spread, callbacks, twin),
	},
	columns: []column{figure(rate), figure(cpu), ratioTo(rate, twin), ratioTo(cpu, twin)},
}

var memory = section{
	title:    "Memory",
	measure:  measureMemory,
	rows:     []row{shape(1000, 1, callbacks, depthOne, simonvetter, libmodbus).named("memory")},
	columns:  []column{figure(resident), ratioTo(resident, simonvetter)},
	compared: []metric{resident},
}

var instructions = section{
	title:    "Instructions",
	measure:  countInstructions,
	rows:     []row{counted("instructions-1", 1, false), counted("instructions-64", 64, false), counted("instructions-rtu", 1, true)},
	columns:  []column{figure(executed)},
	compared: []metric{executed},
}

// counted has a responder that waits, so that a write's completion and its reply never
// come in the same turn of the loop. It is on epoll because valgrind 3.19 runs no other
// thread while one waits in io_uring_enter.
func counted(name string, window int, rtu bool) row {
	const delay = 2 * time.Millisecond
	return row{
		name: name, clients: []contender{epoll},
		load:      client.Load{Devices: 1, Depth: window, RTU: rtu},
		responder: responder.Devices{RTU: rtu, MinDelay: delay, MaxDelay: delay},
	}
}

func (r row) named(name string) row {
	r.name = name
	return r
}

func inBothPlacements(rows ...row) (both []row) {
	for _, r := range rows {
		two := r.named(r.name + "-2cpu")
		two.twoCPUs = true
		both = append(both, r.named(r.name+"-1cpu"), two)
	}
	return both
}
