package capture

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/busframe"
	"github.com/devsdk/devsdk/internal/mbwire"
)

const (
	modbusPort = 502
	otherPort  = 1023 // reserved, so that no dissector claims it

	firstClientPort = 49152
	maxSegment      = 32 << 10

	notAFrame = "not a valid frame"
)

// writer turns pieces into packets.
type writer struct {
	file    pcapng
	streams []*Stream
}

func (w *writer) write(p piece) {
	s := p.stream
	if s.index == 0 {
		w.streams = append(w.streams, s)
		s.index = len(w.streams)
		w.file.addInterface(s.name)
	}
	// A frame that is unfinished when the other side speaks, or after a pause, stays so.
	for _, k := range [...]kind{toDevice, fromDevice} {
		if p.kind != k || p.at.Sub(s.lastAt) > busPause {
			w.endFrames(s, k)
		}
	}
	if p.kind == connected || s.connections == 0 {
		w.endReplies(s)
		s.connect()
	}
	s.lastAt = p.at
	switch {
	case p.kind == connected:
	case s.onBus():
		s.splitters[p.kind].Write(p.data, func(f busframe.Frame) { w.frame(s, p.kind, f) })
	case s.framing == ModbusTCP && p.kind == fromDevice && (s.datagrams || len(s.heartbeat) > 0):
		w.replies(s, p.data)
	default:
		w.segments(s, &s.main, p.kind, p.data)
	}
	if s.datagrams {
		w.endFrames(s, p.kind)
		w.endReplies(s)
	}
}

// connect gives the stream new conversations. Its addresses are from the range that is
// set aside for tests.
func (s *Stream) connect() {
	s.main = conversation{
		client: end{ip: [4]byte{198, 18, 0, 1}, port: uint16(firstClientPort + s.connections%(1<<16-firstClientPort))},
		device: end{ip: [4]byte{198, 19, byte(s.index >> 8), byte(s.index)}, port: otherPort},
	}
	s.connections++
	s.noise = s.main
	if s.framing != Other {
		s.main.device.port = modbusPort
	}
}

func (w *writer) endFrames(s *Stream, k kind) {
	s.splitters[k].Flush(func(f busframe.Frame) { w.frame(s, k, f) })
}

func (w *writer) frame(s *Stream, k kind, f busframe.Frame) {
	if f.Role == 0 {
		if k == toDevice && f.MayHideRequest() {
			clear(s.ids[:]) // so that its reply is not taken for an earlier request's
		}
		w.segments(s, &s.noise, k, f.Wire, notAFrame)
		return
	}
	comments := []string{fmt.Sprintf("RTU on the wire: % x", f.Wire)}
	if s.framing == ModbusASCII {
		comments[0] = fmt.Sprintf("ASCII on the wire: %+q", f.Wire)
	}
	if k == toDevice {
		s.owed.Asked(f.Unit, f.PDU)
	} else if s.owed.Replied(f.Unit, f.PDU) {
		comments = append(comments, "may be the late reply to an earlier request")
	}
	w.segments(s, &s.main, k, s.asModbusTCP(k, f), comments...)
}

func (w *writer) segments(s *Stream, c *conversation, k kind, data []byte, comments ...string) {
	for segment := range slices.Chunk(data, maxSegment) {
		w.file.packet(s.index, s.lastAt, c.packet(k, segment), comments)
	}
}

func (w *writer) finish() error {
	for _, s := range w.streams {
		w.endFrames(s, toDevice)
		w.endFrames(s, fromDevice)
		w.endReplies(s)
	}
	return w.file.Flush()
}

// replies passes on a device's Modbus TCP frames, and keeps its heartbeats and the
// rest of a damaged datagram out of their conversation. Wireshark would read those as
// the start of the next frame, and show values that were never sent.
func (w *writer) replies(s *Stream, data []byte) {
	in := append(s.unfinished, data...) //nolint:gocritic // what is left goes back below
	for len(in) > 0 {
		if len(s.heartbeat) > 0 && bytes.HasPrefix(in, s.heartbeat) {
			w.segments(s, &s.noise, fromDevice, s.heartbeat, "heartbeat")
			in = in[len(s.heartbeat):]
			continue
		}
		if len(in) < mbwire.MBAPSize || bytes.HasPrefix(s.heartbeat, in) {
			break
		}
		header, err := mbwire.ParseMBAP(in)
		if err != nil { // so nothing tells where it ends
			w.segments(s, &s.noise, fromDevice, in, notAFrame)
			in = nil
			break
		}
		if header.Size > len(in) {
			break
		}
		w.segments(s, &s.main, fromDevice, in[:header.Size])
		in = in[header.Size:]
	}
	s.unfinished = append(s.unfinished[:0], in...)
}

// endReplies is for when no more of an unfinished frame can come.
func (w *writer) endReplies(s *Stream) {
	w.segments(s, &s.noise, fromDevice, s.unfinished, notAFrame)
	s.unfinished = s.unfinished[:0]
}
