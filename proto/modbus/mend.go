package modbus

import (
	"bytes"

	"github.com/devsdk/devsdk/internal/mbwire"
)

// mend returns the standard form of a reply that has failed verify, made in place,
// or nil with the reply untouched. What could be a sound reply to another request
// passes only if a transaction id has identified it as this request's.
func (r *rules) mend(request, reply []byte, identified bool) []byte {
	if mbwire.IsException(reply) {
		return r.mendException(request, reply, identified)
	}
	s, write := r.widths.ShapeOf(request), r.widths.WriteEcho(request)
	echoed := bytes.Equal(reply, request) // as by an adapter; it is no padded reply
	switch {
	case reply[0] != request[0]:
		return nil
	case r.anyWriteReply && write != nil && len(reply) >= len(write) && (identified || !echoed):
		return reply[:copy(reply, write)]
	case echoed:
		return nil
	}
	if r.lenient {
		if size := r.unpaddedSize(s, reply); size > 0 && size < len(reply) && verify(r.widths, request, reply[:size]) == nil {
			return reply[:size]
		}
	}
	if s.Counted && len(reply) > mbwire.ReadHead {
		return r.mendCount(s, reply, identified)
	}
	return nil
}

func (r *rules) mendException(request, reply []byte, identified bool) []byte {
	function := reply[0] &^ mbwire.ExceptionBit
	if !r.lenient || len(reply) < mbwire.ExceptionSize || function != request[0] && function != 0 && !identified {
		return nil
	}
	reply[0] = request[0] | mbwire.ExceptionBit
	return reply[:mbwire.ExceptionSize]
}

func (r *rules) unpaddedSize(s mbwire.Shape, reply []byte) int {
	if s.Size > 0 {
		return s.Size
	}
	return r.widths.ReplySize(reply)
}

// mendCount is mend for a reply whose byte count is not the one expected.
func (r *rules) mendCount(s mbwire.Shape, reply []byte, identified bool) []byte {
	count, data := int(reply[1]), reply[mbwire.ReadHead:]
	want := len(data)
	if s.Size > 0 {
		want = s.Size - mbwire.ReadHead
	}
	selfSize := r.widths.ReplySize(reply)
	switch {
	case r.anyByteCount && hasLongCount(reply, want) && len(data) == want+1:
		copy(data, data[1:])
	case r.anyByteCount && len(data) == want:
		if r.lenient && !identified && selfSize > 0 && selfSize < len(reply) {
			return nil // it may be a shorter reply with padding
		}
	case r.lenient && count > want && count <= len(data):
		// The count includes the padding. Were it a multiple of what was asked for, the
		// registers might be wide, and their first bytes would be a wrong value.
		wide := reply[0] > mbwire.ReadDiscrete && count%want == 0
		if wide || !identified && selfSize != mbwire.Impossible {
			return nil
		}
	default:
		return nil
	}
	reply[1] = byte(want)
	return reply[:mbwire.ReadHead+want]
}

// hasLongCount reports whether a reply counts size bytes of data in 16 bits.
func hasLongCount(start []byte, size int) bool {
	return len(start) > mbwire.ReadHead && mbwire.Word(start, 1) == size
}
