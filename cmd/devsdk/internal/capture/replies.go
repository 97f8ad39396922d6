package capture

import (
	"bytes"

	"github.com/devsdk/devsdk/internal/mbwire"
)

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
