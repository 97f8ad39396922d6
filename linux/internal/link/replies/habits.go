package replies

const (
	// maxHabits is how many of the latest commands are remembered.
	maxHabits = 8
	// habitSize is the longest of them, which is enough for a Modbus read.
	habitSize = 7
)

// habits are a unit's latest short commands that got their reply. A read that callers
// keep repeating is the most harmless fence there is.
type habits struct {
	latest [maxHabits]habit
	next   uint8
}

type habit struct {
	payload [habitSize]byte
	size    uint8
}

func (h *habits) add(payload []byte) {
	if len(payload) > habitSize {
		return
	}
	slot := &h.latest[h.next%maxHabits]
	h.next++
	*slot = habit{size: uint8(len(payload))}
	copy(slot.payload[:], payload)
}

// appendTo appends the nth command to dst, if it is a read that has been repeated.
func (h *habits) appendTo(dst []byte, n int, b *Book) []byte {
	candidate := &h.latest[n]
	payload := candidate.payload[:candidate.size]
	for _, later := range h.latest[n+1:] {
		if later == *candidate && len(payload) > 0 && IsPlainRead(b.Protocol, payload) {
			return append(dst, payload...)
		}
	}
	return dst
}
