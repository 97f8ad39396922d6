package mbwire

import "bytes"

// NextRTURequest looks for a request at in[0] by its length and CRC, since sockets,
// ptys and USB adapters do not preserve the short silences between frames. It returns
// the size of a good frame and true, or a number of bytes of noise, or 0 to see the
// same again with more.
//
// Quiet says that the input has paused. Only then does a request of unknown length
// end, or an unfinished one give way to a good one further on.
func (w Widths) NextRTURequest(in []byte, quiet bool) (n int, found bool) {
	if len(in) < MinRTU {
		return 0, false
	}
	size, known := w.rtuRequestSize(in)
	switch {
	case size > MaxRTU:
		return 1, false
	case (known || quiet) && size <= len(in) && ValidRTU(in[:size]):
		return size, true
	case known && size <= len(in):
		return 1, false
	case quiet:
		return w.laterRTURequest(in, known), false
	}
	return 0, false
}

// rtuRequestSize returns the size of the frame that in begins. That of an unknown
// function is taken to be all there is.
func (w Widths) rtuRequestSize(in []byte) (size int, known bool) {
	n := w.RequestSize(in[1:])
	if n > 0 && FunctionOf(in[1:]).Optional && !ValidRTU(in[:min(len(in), RTUOverhead+n)]) {
		n = Unknown // a maker may have given the function another layout
	}
	if n > 0 {
		return RTUOverhead + n, true
	}
	return len(in), false
}

// laterRTURequest returns where a good request begins that shows the unfinished one
// at in[0] to be noise, or 0. Within a known function's data that takes more: a known
// function, which ends where the input does.
func (w Widths) laterRTURequest(in []byte, strict bool) int {
	for rest := in[1:]; len(rest) >= MinRTU; rest = rest[1:] {
		size, known := w.rtuRequestSize(rest)
		if size <= len(rest) && (!strict || known && size == len(rest)) && ValidRTU(rest[:size]) {
			return len(in) - len(rest)
		}
	}
	return 0
}

// NextASCII looks for a frame at in[0], which must exist. It returns the bytes used,
// or 0 to see the same again with more. If they were a good frame, pdu is not nil and
// overwrites them.
func NextASCII(in []byte) (n int, unit uint8, pdu []byte) {
	end := 1 + bytes.IndexAny(in[1:], ":\n")
	switch {
	case end == 0 && len(in) < MaxASCII:
		return 0, 0, nil
	case end == 0:
		return len(in), 0, nil
	case in[end] == ':':
		return end, 0, nil
	}
	unit, pdu, _ = DecodeASCII(in[:end+1])
	return end + 1, unit, pdu
}
