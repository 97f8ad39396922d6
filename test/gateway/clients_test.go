//go:build linux && interop

package gateway

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/proto/modbus"
)

const units = 5

// reading is what a client made of one read of four registers.
type reading struct {
	unit      uint8
	address   uint16
	values    [4]uint16
	exception modbus.Exception
}

// stored is a register's value, which differs between addresses and between units.
func stored(unit uint8, address uint16) uint16 { return address + 10007*uint16(unit) }

func (r reading) right() bool {
	for i, v := range r.values {
		if v != stored(r.unit, r.address+uint16(i)) {
			return false
		}
	}
	return true
}

// pymodbus runs clients, numbered from first, that each make so many reads.
func pymodbus(ctx context.Context, port string, first, clients, reads int) (all []reading, err error) {
	out, err := run(ctx, "/usr/bin/python3", "testdata/poll.py", port, strconv.Itoa(first), strconv.Itoa(clients), strconv.Itoa(reads))
	for line := range strings.Lines(out) {
		var r reading
		var bad error
		if v := &r.values; strings.Contains(line, "exception") {
			_, bad = fmt.Sscanf(line, "%d %d exception %d", &r.unit, &r.address, &r.exception)
		} else {
			_, bad = fmt.Sscan(line, &r.unit, &r.address, &v[0], &v[1], &v[2], &v[3])
		}
		all, err = append(all, r), errors.Join(err, bad)
	}
	return all, err
}

var (
	mbpollValue = regexp.MustCompile(`(?m)^\[\d+\]:\s+(\d+)`)

	mbpollErrors = map[string]modbus.Exception{
		"Gateway path unavailable":        modbus.GatewayPathUnavailable,
		"Target device failed to respond": modbus.GatewayTargetFailed,
	}
)

// mbpoll makes one read, on a connection of its own.
func mbpoll(ctx context.Context, port string, unit uint8, address uint16) (reading, error) {
	r := reading{unit: unit, address: address}
	out, err := run(ctx, "mbpoll", "-1", "-0", "-o", "10", "-c", "4", "-p", port, "-a", fmt.Sprint(unit), "-r", fmt.Sprint(address), "127.0.0.1")
	if err != nil {
		for text, code := range mbpollErrors {
			if strings.Contains(err.Error(), text) {
				r.exception, err = code, nil
				break
			}
		}
		return r, err
	}
	values := mbpollValue.FindAllStringSubmatch(out, -1)
	if len(values) != len(r.values) {
		return r, fmt.Errorf("mbpoll printed %q", out)
	}
	for i, found := range values {
		if _, err := fmt.Sscan(found[1], &r.values[i]); err != nil {
			return r, err
		}
	}
	return r, nil
}
