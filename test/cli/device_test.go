//go:build linux

package cli

import (
	"encoding/hex"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// device is a scripted peer that knows no protocol, so it can break any rule.
type device struct {
	greeting string

	// answers maps the exact bytes of a request to those of its reply.
	answers map[string]string

	// fences are the answers to the query that the driver sends first on a socket. Nil
	// means usualFences.
	fences map[string]string

	// otherwise, unless empty, answers any other input.
	otherwise string

	// mbap, unless nil, makes the device Modbus TCP. Requests are then looked up
	// without their transaction id, from which this makes the start of the reply.
	mbap func(id string) string

	deafAfterConnect, deafAfterReply, delay time.Duration
	closesAfterReply                        bool
}

var usualFences = answers{"*IDN?\n": "ACME,1\n", "ATS3?\r": modem("013", "OK")}

func sameID(id string) string { return id }

// raw decodes hex.
func raw(text string) string {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		panic(err)
	}
	return string(b)
}

// rtu decodes hex and adds its CRC.
func rtu(text string) string {
	frame, crc := raw(text), uint16(0xffff)
	for _, b := range []byte(frame) {
		crc ^= uint16(b)
		for range 8 {
			crc = crc>>1 ^ 0xa001*(crc&1)
		}
	}
	return frame + string([]byte{byte(crc), byte(crc >> 8)})
}

// tcp decodes a unit and a PDU, and puts before them what follows the transaction id.
func tcp(text string) string { return string([]byte{0, 0, 0, byte(len(raw(text)))}) + raw(text) }

func (d device) serve(t *testing.T) (address string) {
	if d.fences == nil {
		d.fences = usualFences
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var running sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		running.Wait() // the clients have ended, since their clean-up comes first
	})
	running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { d.talk(conn) })
		}
	})
	return listener.Addr().String()
}

func (d device) talk(conn net.Conn) {
	defer conn.Close()
	deafUntil := time.Now().Add(d.deafAfterConnect)
	if d.greeting != "" {
		time.Sleep(20 * time.Millisecond) // the device's own delay
		_, _ = conn.Write([]byte(d.greeting))
	}
	for heard, buffer := "", make([]byte, 512); ; {
		n, err := conn.Read(buffer)
		if err != nil {
			return
		}
		if time.Now().Before(deafUntil) {
			continue
		}
		heard += string(buffer[:n])
		reply, known := d.answers[heard]
		if !known {
			reply, known = d.fences[heard]
		}
		if d.mbap != nil && len(heard) > 2 {
			reply, known = d.answers[heard[2:]]
			reply = d.mbap(heard[:2]) + reply
		}
		if !known {
			if reply = d.otherwise; reply == "" {
				continue
			}
		}
		time.Sleep(d.delay)
		heard, deafUntil = "", time.Now().Add(d.deafAfterReply)
		if _, err := conn.Write([]byte(reply)); err != nil {
			return
		}
		if d.closesAfterReply {
			_, _ = conn.Read(buffer) // a close that the client sees in time would cost it nothing
			return
		}
	}
}
