package mbwire

import "bytes"

// What a PDU's size is taken for when its start does not give a number.
const (
	Impossible = -1 // no such PDU begins this way
	Unknown    = -2 // only its frame can tell where it ends
)

// A reply to function 43/14 is a head, whose last byte counts the objects, and then
// those, each an id, a length and a value.
const (
	DeviceIDHead = 7
	ObjectHead   = 2
)

// Shape is what a request says of its reply, unless that is an exception.
type Shape struct {
	Size    int  // of the PDU; 0 if the request does not tell
	Echo    int  // bytes at the request's start that the reply repeats
	Counted bool // its second byte counts the bytes after it
	Known   bool // the function is a standard one, so the reply has a known layout
}

// ShapeOf takes a request that has passed [Widths.CheckRequest].
func (w Widths) ShapeOf(request []byte) Shape {
	f := FunctionOf(request)
	switch {
	case f.Read != nil:
		return Shape{Size: ReadHead + f.Read.bytes(w, Word(request, 1), Word(request, 3)), Counted: true, Known: true}
	case f.Optional && !f.isStandard(request):
		return Shape{}
	case f.echo == wholeRequest:
		return Shape{Size: len(request), Echo: len(request), Known: true}
	case f == &readDeviceID:
		return Shape{Known: true}
	case request[0] == ReadFile:
		return Shape{Size: fileReplySize(request), Counted: true, Known: true}
	case f.reply.count > 0:
		return Shape{Counted: f.reply == counted, Known: true}
	}
	return Shape{Size: f.reply.head, Echo: f.echo, Known: f.reply.head > 0}
}

// fileReplySize adds a length, a reference type and the registers for each record
// asked for. It returns 0 if they do not fit in a PDU.
func fileReplySize(request []byte) int {
	size := ReadHead
	for rest := request[ReadHead:]; len(rest) > 0; rest = rest[fileRequest:] {
		size += 2 + StandardWidth*Word(rest, fileRequest-2)
	}
	if size > MaxPDU {
		return 0
	}
	return size
}

// Agrees reports whether a reply of known size, with the right function, may begin
// as start does, which may stop short of its end or run past it.
func (s Shape) Agrees(request, start []byte) bool {
	if s.Counted {
		return len(start) < ReadHead || int(start[1]) == s.Size-ReadHead
	}
	return bytes.HasPrefix(request, start[:min(len(start), s.Echo)])
}

// WriteEcho returns the whole reply to a valid request that only writes data, or nil
// for any other request.
func (w Widths) WriteEcho(request []byte) []byte {
	if s := w.ShapeOf(request); functions[request[0]].Access == Writes && s.Known {
		return request[:s.Echo]
	}
	return nil
}

// ReplySize returns the least size that a reply which begins as start does has by
// its own account. The size is exact once start is that long, or else is [Unknown]
// or [Impossible].
func (w Widths) ReplySize(start []byte) int {
	switch {
	case len(start) == 0:
		return 1
	case start[0]&^ExceptionBit == 0:
		return Impossible
	case IsException(start):
		return ExceptionSize
	}
	f := FunctionOf(start)
	if f == &readDeviceID {
		return deviceIDSize(start)
	}
	size := w.size(f.reply, start)
	if size > MaxPDU || f.Read != nil && len(start) >= ReadHead && !f.Read.allows(int(start[1])) {
		return Impossible
	}
	return size
}

// allows reports whether some request is answered with so many bytes of data.
func (l *Limit) allows(size int) bool {
	return size > 0 && size <= StandardWidth*MaxReadRegisters && (l.bits || size%StandardWidth == 0)
}

// size is [layout.size], but for PDUs whose size depends on more than the layout.
func (w Widths) size(l layout, start []byte) int {
	switch {
	case start[0] == WriteRegister && len(start) >= addressEnd:
		return addressEnd + w.At(Word(start, 1))
	case l.head > 0:
		return l.size(start)
	case start[0] == Diagnostics && len(start) < addressEnd, start[0] == Encapsulated && len(start) < 2:
		return len(start) + 1 // the subfunction is still to come
	}
	return Unknown
}

// deviceIDSize walks the objects of a reply to function 43/14.
func deviceIDSize(start []byte) int {
	size := DeviceIDHead
	if len(start) < size {
		return size
	}
	for range start[DeviceIDHead-1] {
		size += ObjectHead
		if size <= len(start) {
			size += int(start[size-1])
		}
		if size > MaxPDU {
			return Impossible
		}
	}
	return size
}
