//go:build linux

package load

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto/modbus"
)

// Verdict is what a reply was found to be.
type Verdict uint8

// The verdicts.
const (
	Right   Verdict = iota
	Refusal         // a Modbus exception or an AT error, from a real device
	Wrong
)

// Work is the command that a run repeats, and how its replies are judged.
type Work struct {
	command core.Command
	stamp   func(payload []byte, serial uint64) // makes it unique; may be nil
	judge   func(request, reply []byte) Verdict
}

const (
	// MinFrame is the least payload that can be made unique.
	MinFrame = 8

	blankSerial = "0000000000000000"
)

func rightIf(ok bool) Verdict {
	if ok {
		return Right
	}
	return Wrong
}

// Frames are unique payloads of at least MinFrame bytes, which must come back.
func Frames(size int) Work {
	payload := make([]byte, size)
	for i := range payload {
		payload[i] = byte(i)
	}
	return Work{
		command: core.Command{Payload: payload},
		stamp:   binary.BigEndian.PutUint64,
		judge:   func(request, reply []byte) Verdict { return rightIf(bytes.Equal(request, reply)) },
	}
}

// Registers reads holding registers 0 to 9, of size bytes each. Only in the
// built-in device are their values known.
func Registers(unit uint8, size int, builtIn bool) Work {
	const known = "\x03\x14\x00\x00\x00\x01\x00\x02\x00\x03\x00\x04\x00\x05\x00\x06\x00\x07\x00\x08\x00\x09"
	length := len("\x03\x14") + 10*size
	return Work{
		command: core.Command{Payload: []byte{3, 0, 0, 0, 10}, Unit: unit},
		judge: func(_, reply []byte) Verdict {
			switch {
			case builtIn:
				return rightIf(string(reply) == known)
			case len(reply) != length && modbus.ReplyError(reply) != nil:
				return Refusal
			}
			return rightIf(len(reply) == length)
		},
	}
}

// Lines are unique lines. A real device may answer as it likes, except with
// another of them.
func Lines(builtIn bool) Work {
	const prefix = "devsdk "
	w := numbered(prefix, prefix, "")
	if !builtIn {
		w.judge = func(request, reply []byte) Verdict {
			return rightIf(bytes.Equal(request, reply) || !bytes.HasPrefix(reply, []byte(prefix)))
		}
	}
	return w
}

// Queries are unique SCPI queries, or for a real instrument *IDN?.
func Queries(builtIn bool) Work {
	if builtIn {
		return numbered("X? ", "ANSWER X? ", "")
	}
	return Work{command: core.Command{Payload: []byte("*IDN?")}, judge: func(_, _ []byte) Verdict { return Right }}
}

// ATCommands are unique commands, or for a real modem a bare AT.
func ATCommands(builtIn bool) Work {
	if builtIn {
		return numbered("AT+ECHO=", "+ECHO: ", "\nOK")
	}
	return Work{command: core.Command{Payload: []byte("AT")}, judge: func(_, reply []byte) Verdict {
		if bytes.HasSuffix(reply, []byte("OK")) {
			return Right
		}
		return Refusal
	}}
}

// numbered is text that ends in a serial number, which the reply must repeat
// between before and after.
func numbered(text, before, after string) Work {
	head, tail := []byte(before), []byte(after)
	return Work{
		command: core.Command{Payload: []byte(text + blankSerial)},
		stamp: func(payload []byte, serial uint64) {
			var raw [8]byte
			binary.BigEndian.PutUint64(raw[:], serial)
			hex.Encode(payload[len(text):], raw[:])
		},
		judge: func(request, reply []byte) Verdict {
			reply, hasHead := bytes.CutPrefix(reply, head)
			reply, hasTail := bytes.CutSuffix(reply, tail)
			return rightIf(hasHead && hasTail && bytes.Equal(reply, request[len(text):]))
		},
	}
}
