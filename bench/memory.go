//go:build linux

package main

import (
	"fmt"
	"os"
	"strings"
)

// commandsPerDevice is more than a device has slots or history by default, so memory
// that is touched only when it is used has been.
const commandsPerDevice = 150

// measureMemory takes the slope between a process with a tenth of the row's devices and
// one with all, which leaves out what a process needs anyway.
func measureMemory(l *launcher, many row) (results, error) {
	responder, err := l.startResponder(many)
	if err != nil {
		return nil, err
	}
	few := many
	few.load.Devices /= 10
	all := results{}
	for _, c := range many.clients {
		var bytes [2]int
		for i, r := range []row{few, many} {
			p, err := l.startClient(r, c, responder.greeting)
			if err != nil {
				return nil, err
			}
			bytes[i], err = residentAfterTraffic(p, r.load.Devices)
			if err != nil {
				return nil, err
			}
		}
		all[c.name] = []sample{{resident: float64(bytes[1]-bytes[0]) / float64(many.load.Devices-few.load.Devices)}}
	}
	return all, nil
}

// residentAfterTraffic returns a client's bytes of memory, without its garbage and its
// code. It reads smaps_rollup, since the counts in status and statm are approximate.
func residentAfterTraffic(p *process, devices int) (int, error) {
	for _, n := range []int{devices * commandsPerDevice, 0} {
		if _, err := p.takeTurn(n); err != nil {
			return 0, err
		}
	}
	rollup, err := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	var kib int
	_, rest, _ := strings.Cut(string(rollup), "\nAnonymous:")
	_, err = fmt.Sscan(rest, &kib)
	return kib << 10, err
}
