//go:build linux

package responder

import (
	"encoding/binary"
	"fmt"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/bench/internal/work"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/internal/pty"
)

// Line is an RTU device on a pseudo-terminal, which takes as long as it would on an 8N1
// serial line. Each holding register holds its own address.
type Line struct {
	Baud    int
	Latency time.Duration // from the end of the gap after a request to the reply
}

// The bytes of a read on RTU, apart from the registers.
const (
	rtuRequestSize   = mbwire.RTUOverhead + mbwire.PairSize
	rtuReplyOverhead = mbwire.RTUOverhead + mbwire.ReadHead
)

// ReadTime is the least time from the start of one read to that of the next.
func (l Line) ReadTime(registers int) time.Duration {
	return l.characters(rtuRequestSize+rtuReplyOverhead+2*registers) + l.Latency + 2*l.Gap()
}

func (l Line) characters(n int) time.Duration {
	const bits = 10
	return time.Duration(n*bits) * time.Second / time.Duration(l.Baud)
}

// Gap is the silence that Modbus requires after a frame.
func (l Line) Gap() time.Duration {
	if l.Baud > 19200 {
		return 1750 * time.Microsecond
	}
	return l.characters(7) / 2
}

// Serve announces the address, and returns only after an error. It writes a reply whole,
// when its last byte would arrive.
func (l Line) Serve(announce func(address string)) error {
	port, err := pty.Open()
	if err != nil {
		return err
	}
	defer port.Close()
	announce(fmt.Sprintf("serial://%s?baud=%d", port.Path, l.Baud))
	var free time.Time // when the line can carry another request
	for request := make([]byte, rtuRequestSize); ; {
		if _, err := io.ReadFull(port, request); err != nil {
			return err
		}
		if now := time.Now(); now.After(free) {
			free = now
		}
		reply, registers, err := answerRead(request)
		if err != nil {
			return err
		}
		free = free.Add(l.ReadTime(registers))
		sleepUntil(free.Add(-l.Gap()))
		if _, err := port.Write(reply); err != nil {
			return err
		}
	}
}

func answerRead(request []byte) (reply []byte, registers int, err error) {
	first, count := binary.BigEndian.Uint16(request[2:]), binary.BigEndian.Uint16(request[4:])
	if !mbwire.ValidRTU(request) || request[0] != work.Unit || request[1] != mbwire.ReadHolding || count > mbwire.MaxReadRegisters {
		return nil, 0, fmt.Errorf("unexpected request %x", request)
	}
	pdu := []byte{mbwire.ReadHolding, byte(2 * count)}
	for i := range count {
		pdu = binary.BigEndian.AppendUint16(pdu, first+i)
	}
	return mbwire.AppendRTU(nil, work.Unit, pdu), int(count), nil
}

// sleepUntil avoids Go's timers, which can be a millisecond late.
func sleepUntil(t time.Time) {
	for wait := time.Until(t); wait > 0; wait = time.Until(t) {
		interval := unix.NsecToTimespec(int64(wait))
		_ = unix.Nanosleep(&interval, nil) // fails only if it is interrupted
	}
}
