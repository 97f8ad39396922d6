//go:build linux

package testdevice

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/proto/modbus"
)

// The commands of a device that speaks lines, besides [Query] and SYST:ERR?. Any other
// gets no answer, and puts error -113 in the queue.
const (
	Identify = "*IDN?"      // has a constant answer, so it can be the fence of plain lines
	Version  = "SYST:VERS?" // has another
	Setting  = "VOLT 5"     // is accepted, and has no answer
)

const queryHeader = "VAL? "

// Query returns the command whose answer is n.
func Query(n int) string { return queryHeader + strconv.Itoa(n) }

// instrument is a device that speaks lines, and has SCPI's queue of errors.
type instrument struct {
	knows  func(request []byte) bool
	errors int // in the queue
}

func (*instrument) next(in []byte) (int, request) {
	text, _, whole := bytes.Cut(in, []byte("\n"))
	if !whole {
		return 0, request{}
	}
	return len(text) + 1, request{payload: bytes.TrimSpace(text)}
}

func (*instrument) frame(_ request, text []byte) []byte { return append(bytes.Clone(text), '\n') }

func (i *instrument) answer(payload []byte, _ modbus.Exception) []byte {
	switch command := string(payload); {
	case i.knows != nil && !i.knows(payload):
	case strings.HasPrefix(command, queryHeader):
		return payload[len(queryHeader):]
	case command == Identify:
		return []byte("devsdk,testdevice,0,1.0")
	case command == Version:
		return []byte("1999.0")
	case command == Setting:
		return nil
	case command == "SYST:ERR?":
		return i.nextError()
	}
	i.errors++
	return nil
}

func (i *instrument) nextError() []byte {
	if i.errors == 0 {
		return []byte(`0,"No error"`)
	}
	i.errors--
	return []byte(`-113,"Undefined header"`)
}
