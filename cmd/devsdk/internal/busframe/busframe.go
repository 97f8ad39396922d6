// Package busframe finds Modbus RTU and ASCII frames in the bytes of a bus, for those
// who watch it and take no part. Unlike a client, a watcher does not know what is
// coming, so it trusts a frame's own account of its size and its checksum.
package busframe

import (
	"bytes"
	"slices"

	"github.com/devsdk/devsdk/internal/mbwire"
)

// Role is what a frame may be. One that repeats its request, as the reply to a single
// write does, is both.
type Role uint8

// The roles.
const (
	Request Role = 1 << iota
	Reply
	Either = Request | Reply
)

// Frame is a run of bytes. Without a role it is noise.
type Frame struct {
	Wire []byte // as it came
	Role Role
	Unit uint8
	PDU  []byte
}

// MayHideRequest reports whether f is enough noise to be a damaged request, to which a
// unit that heard it better may reply.
func (f Frame) MayHideRequest() bool { return f.Role == 0 && len(f.Wire) >= mbwire.MinRTU }

// Splitter cuts a stream into frames. It keeps at most one frame's worth of bytes
// between calls.
type Splitter struct {
	ASCII   bool
	SwapCRC bool // an RTU frame has the high byte of its CRC first
	Widths  mbwire.Widths
	Roles   Role // that frames in this stream can have

	// Expected, unless nil, gives the role to try first for a frame from a unit with a
	// function. Some frames are valid at two lengths.
	Expected func(unit, function uint8) Role

	pending []byte
}

// Write adds bytes, and passes each frame that they complete to found. A frame's
// slices are valid only during that call.
func (s *Splitter) Write(data []byte, found func(Frame)) {
	s.pending = append(s.pending, data...)
	s.split(false, found)
}

// Flush is for a pause on the line, after which no frame goes on.
func (s *Splitter) Flush(found func(Frame)) { s.split(true, found) }

// Pending reports whether bytes are waiting for the rest of their frame.
func (s *Splitter) Pending() bool { return len(s.pending) > 0 }

func (s *Splitter) split(paused bool, found func(Frame)) {
	in, noise := s.pending, 0
	for noise < len(in) {
		f, more := s.frameAt(in[noise:], paused)
		if f.Role == 0 && more {
			break
		}
		if f.Role == 0 {
			noise++
			continue
		}
		if noise > 0 {
			found(Frame{Wire: in[:noise]})
		}
		found(f)
		in, noise = in[noise+len(f.Wire):], 0
	}
	// Noise waits for a frame or a pause too, so that one damaged frame is one run.
	if noise > 0 && (paused || noise >= mbwire.MaxASCII) {
		found(Frame{Wire: in[:noise]})
		in = in[noise:]
	}
	s.pending = append(s.pending[:0], in...)
}

// frameAt returns the frame that begins at in[0], or else whether one may yet.
func (s *Splitter) frameAt(in []byte, paused bool) (f Frame, more bool) {
	if s.ASCII {
		f, more = s.asciiFrame(in)
	} else {
		f, more = s.rtuFrame(in, paused)
	}
	return f, more && !paused
}

func (s *Splitter) asciiFrame(in []byte) (f Frame, more bool) {
	run := in[:min(len(in), mbwire.MaxASCII)]
	end := bytes.IndexAny(run[1:], ":\n") + 2
	switch {
	case in[0] != ':':
		return Frame{}, false
	case end == 1:
		return Frame{}, len(run) < mbwire.MaxASCII
	}
	unit, pdu, ok := mbwire.DecodeASCII(bytes.Clone(run[:end]))
	if !ok {
		return Frame{}, false
	}
	return Frame{Wire: run[:end], Role: s.rolesOf(pdu), Unit: unit, PDU: pdu}, false
}

func (s *Splitter) rtuFrame(in []byte, paused bool) (f Frame, more bool) {
	if len(in) < 2 {
		return Frame{}, true
	}
	order := [2]Role{Request, Reply}
	if s.Expected != nil && s.Expected(in[0], in[1]&^mbwire.ExceptionBit) == Reply {
		order = [2]Role{Reply, Request}
	}
	for _, role := range order {
		size := s.size(role, in[1:])
		if size == mbwire.Unknown && paused {
			size = len(in) - mbwire.RTUOverhead // the frame is all that came before the pause
		} else if size == mbwire.Unknown {
			size = len(in) // more than has come, so that it waits for a pause
		}
		switch end := size + mbwire.RTUOverhead; {
		case s.Roles&role == 0 || size < 1 || size > mbwire.MaxPDU:
		case end > len(in) && !paused:
			return Frame{}, true // the likelier reading is not ruled out
		case end <= len(in) && s.validRTU(in[:end]):
			return Frame{Wire: in[:end], Role: s.rolesOf(in[1 : end-2]), Unit: in[0], PDU: in[1 : end-2]}, false
		}
	}
	return Frame{}, false
}

func (s *Splitter) validRTU(frame []byte) bool {
	if s.SwapCRC {
		frame = bytes.Clone(frame)
		slices.Reverse(frame[len(frame)-2:])
	}
	return mbwire.ValidRTU(frame)
}

// size returns the least size of a PDU in the given role that begins as start does.
func (s *Splitter) size(role Role, start []byte) int {
	switch {
	case role == Reply:
		return s.Widths.ReplySize(start)
	case start[0] == 0 || mbwire.IsException(start):
		return mbwire.Impossible
	}
	return s.Widths.RequestSize(start)
}

// rolesOf returns what a whole PDU can be. One that fits no layout may be anything.
func (s *Splitter) rolesOf(pdu []byte) (roles Role) {
	for _, role := range [...]Role{Request, Reply} {
		if s.size(role, pdu) == len(pdu) {
			roles |= role
		}
	}
	if roles&s.Roles == 0 {
		return s.Roles
	}
	return roles & s.Roles
}
