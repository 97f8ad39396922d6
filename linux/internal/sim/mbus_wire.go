package sim

import (
	"bytes"
	"slices"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbuswire"
	"github.com/devsdk/devsdk/linux/internal/meters"
)

// meterCharTime is that of 2400 baud.
const meterCharTime = 11 * time.Second / 2400

// meterBus is the far end of an M-Bus link. Replies keep their order, and suffer all else.
type meterBus struct {
	*device
	meters meters.Bus

	input  []byte    // the start of a request
	freeAt core.Time // when all that is under way will have been sent
}

func (*meterBus) checkWrite([]byte) {}
func (*meterBus) writeReaped()      {}
func (b *meterBus) connectionLost() { b.endOutage(false) }

func (b *meterBus) newConnection() {
	b.unacknowledged, b.input = 0, nil
	b.emit(b.kept)
	b.kept = nil
}

func (b *meterBus) take(data []byte) {
	if b.stalled != neither {
		b.unacknowledged += len(data)
	}
	data = bytes.Clone(data)
	b.carry(transit{arrive: func() { b.receive(data) }, lose: func() {}})
	if b.strikes(disconnect) {
		b.hangUp()
	}
}

func (b *meterBus) receive(data []byte) {
	if b.echoes {
		b.transmit(0, b.damage(data))
	}
	b.input = append(b.input, data...)
	for len(b.input) > 0 {
		n, fields := meters.Next(b.input)
		if n == 0 {
			return
		}
		b.input = b.input[n:]
		if fields != nil {
			b.serve(fields)
		}
	}
}

func (b *meterBus) serve(fields []byte) {
	_, selects := mbuswire.SelectionIn(fields[0], fields[2:])
	function := mbuswire.Function(fields[0])
	b.expect(selects || function == mbuswire.Reset || function == mbuswire.RequestData, nil, "a request may change what a meter stores")
	if b.strikes(droppedReply) {
		b.logf(b.Name, "the meters do not hear % x", fields)
		return
	}
	reply := b.meters.Answer(fields)
	if reply == nil || b.strikes(droppedReply) {
		return
	}
	if b.strikes(noise) {
		b.transmit(0, []byte{pick[byte](&b.dice, 0x00, 0xFF, 0x68, 0x10)})
	}
	inStep := b.freeAt <= b.now.Add(100*ms) && b.stalled == neither
	delay := b.delay()
	reply = b.damage(reply)
	switch {
	case b.strikes(splitReply):
		at := b.IntN(len(reply) + 1)
		b.transmit(delay, reply[:at])
		b.transmit(b.upTo(pick(&b.dice, 100*ms, 2*time.Second)), reply[at:])
	case !b.strikes(duplicateReply):
		b.transmit(delay, reply)
	case inStep && delay < 200*ms: // the copy may come after the next request
		b.transmit(delay, reply)
		b.transmit(b.upTo(100*ms), reply)
	default:
		b.transmit(delay, slices.Concat(reply, reply))
	}
}

// damage flips a bit, or cuts off the end or the start.
func (b *meterBus) damage(frame []byte) []byte {
	if !b.strikes(damagedReply) {
		return frame
	}
	at := b.IntN(len(frame))
	switch b.IntN(4) {
	case 0:
		return frame[:at]
	case 1:
		return frame[:max(len(frame)-1-b.IntN(6), 0)]
	case 2:
		return frame[at:]
	}
	frame = bytes.Clone(frame)
	frame[at] ^= 1 << b.IntN(8)
	return frame
}

func (b *meterBus) delay() time.Duration {
	if b.spell == 0 && b.strikes(slowSpell) {
		b.spell = 2 + b.IntN(7)
	}
	switch {
	case b.spell > 0 && !b.calm:
		b.spell--
		return time.Second + b.upTo(4*time.Second)
	case b.strikes(slowReply):
		return b.upTo(pick(&b.dice, 5*time.Second, 30*time.Second))
	case b.strikes(lateReply):
		return b.upTo(4 * time.Second)
	}
	return 20*ms + b.upTo(150*ms)
}

// transmit sends bytes at the line's pace, after a pause that follows all earlier ones.
func (b *meterBus) transmit(pause time.Duration, data []byte) {
	b.freeAt = max(b.freeAt, b.now).Add(pause)
	for piece := range slices.Chunk(data, 16) {
		b.freeAt = b.freeAt.Add(time.Duration(len(piece)) * meterCharTime)
		b.working++
		b.at(b.freeAt, func() {
			b.working--
			b.emit(piece)
		})
	}
}
