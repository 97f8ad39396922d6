package capture

import (
	"time"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/busframe"
	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/internal/mbwire"
)

// Framing is how a link's bytes are to be shown.
type Framing uint8

// The framings.
const (
	Other Framing = iota // as they are, on a port that Wireshark does not know
	ModbusTCP
	ModbusRTU
	ModbusASCII
	ModbusRTUSwapped // with the high byte of the CRC first
)

// busPause is a pause after which a bus's unfinished frame is noise.
const busPause = time.Second

// Stream is one link in a capture. Its methods are for any goroutine.
type Stream struct {
	file    *File
	name    string
	framing Framing

	datagrams bool   // each piece is one, and no frame goes on in the next
	heartbeat []byte // of a device that dials in

	// The rest is the writing goroutine's.
	index       int // of its interface in the file; 0 until it has one
	connections int
	main, noise conversation
	splitters   [fromDevice + 1]busframe.Splitter
	unfinished  []byte // the start of a Modbus TCP reply
	lastAt      time.Time
	ids         [256]uint16 // that each unit's latest request was given
	nextID      uint16
	owed        busframe.Owed
}

// Stream adds a link, whose name is its address if it has one. Widths matter only on
// a bus.
func (f *File) Stream(name string, framing Framing, widths mbwire.Widths) *Stream {
	s := &Stream{file: f, name: name, framing: framing}
	for k, role := range map[kind]busframe.Role{toDevice: busframe.Request, fromDevice: busframe.Reply} {
		s.splitters[k] = busframe.Splitter{ASCII: framing == ModbusASCII, SwapCRC: framing == ModbusRTUSwapped, Widths: widths, Roles: role}
	}
	if a, err := address.Parse(name); err == nil {
		s.datagrams, s.heartbeat = a.HasMessages(), []byte(a.DialIn.Heartbeat)
	}
	return s
}

// Connected begins a new conversation.
func (s *Stream) Connected() { s.file.add(s, connected, nil) }

// ToDevice adds bytes that went to the device.
func (s *Stream) ToDevice(data []byte) { s.file.add(s, toDevice, data) }

// FromDevice adds bytes that came from the device.
func (s *Stream) FromDevice(data []byte) { s.file.add(s, fromDevice, data) }

func (s *Stream) onBus() bool { return s.framing != Other && s.framing != ModbusTCP }

// asModbusTCP gives a bus's request a transaction id, and its reply the same one.
func (s *Stream) asModbusTCP(k kind, f busframe.Frame) []byte {
	if k == toDevice {
		s.nextID++
		s.ids[f.Unit] = s.nextID
	}
	return mbwire.AppendMBAP(nil, s.ids[f.Unit], f.Unit, f.PDU)
}
