package link

import (
	"errors"
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
)

// This file is for a connection that carries packets, as UDP, a SOCK_SEQPACKET socket and a
// character device do. Each request is written by itself, and no reply spans two packets.

const (
	// maxDatagram is the most that UDP carries over IPv4.
	maxDatagram = 65507
	// packetMargin is how many packets beyond a window of replies may put off a
	// reply timeout.
	packetMargin = 256
)

var errOverDatagram = fmt.Errorf("%w: the request is over the %d bytes that a datagram holds", core.ErrInvalid, maxDatagram)

// learnFraming asks a new connection whether it carries packets or a stream.
func (l *Link) learnFraming() {
	p, ok := l.port.(backend.PacketPort)
	l.conn.packets = ok && p.Packets()
	if l.conn.packets {
		l.input.expectPackets(l.rules.packetRoom(), int64(l.rules.Window)+packetMargin)
	} else {
		l.input.expectStream(l.rules.floodLimit())
	}
}

// receivedPacket decodes one packet of n bytes, and leaves nothing of it to be
// joined to the next. Damage costs the packet, and not the link.
func (l *Link) receivedPacket(n int, now core.Time) error {
	whole := l.input.acceptPacket(n, now)
	l.pacer.Heard(now)
	l.backlog.heard(l.rules, now)
	switch {
	case whole:
		if err := l.decode(now); err != nil {
			return err
		}
	case !l.rules.Datagrams: // a driver may hand over the rest as another packet
		return packetTooLong(n - 1)
	}
	if l.input.len() > 0 || l.decoder.inReply() && !l.body.busy() {
		l.expectRestOfLine(now)
		l.discardPacket(now)
	}
	return nil
}

func packetTooLong(limit int) error {
	if limit == backend.MaxPacket {
		return backend.ErrPacketTooLong
	}
	return fmt.Errorf("the device sent a packet of over %d bytes, which is more than the protocol allows", limit)
}

// expectRestOfLine is for a packet that ends inside a message. If that is a line, its rest would
// read as a whole one. So that is not delivered, and no request is written before it can have come.
func (l *Link) expectRestOfLine(now core.Time) {
	if l.rules.ordered && !l.rules.Traits.Units && !l.rules.Datagrams && l.input.silence > 0 && beginsLine(l.input.pending()) {
		l.conn.firstLine = firstLineCut
		l.pacer.Pause(now, l.input.silence)
	}
}

// beginsLine reports whether the end of a packet is text, and not padding.
func beginsLine(end []byte) bool {
	blank := true
	for _, b := range end {
		if b == 0 || b == 0xFF {
			return false
		}
		blank = blank && b <= ' '
	}
	return !blank
}

// discardPacket drops what is left of a packet that does not end with a message.
func (l *Link) discardPacket(now core.Time) {
	l.evidence().record(sawBadPacket, l.input.pending())
	l.input.discard()
	l.decoder.restart(l.rules.newCodec())
	l.pacer.InMessage(false, 0)
	// If the rest comes in another packet, it can read as a whole reply: even the data of a bus's
	// frame can hold another frame. An id shows that, and UDP may yet bring a whole copy.
	if !l.rules.Traits.Units || l.rules.ordered && !l.rules.Datagrams {
		l.accounts.inputLost(now)
	}
}

// packetFailed is Wrote for the errors that only a packet has, and reports whether err is one.
func (l *Link) packetFailed(err error, now core.Time) bool {
	switch {
	case l.conn.phase != phaseUp:
		return false
	case errors.Is(err, backend.ErrMaybeWritten):
		// The command is still marked as sent, and fails so with the link.
		l.output.reset()
		l.lost(fmt.Errorf("write: %w", err), now)
		return true
	case errors.Is(err, backend.ErrRefused) && l.body.state != bodyWriting && l.window.len() > 0 && l.window.newest().ticket.ID != 0:
		// Only this command fails. The link cannot go on without a body or a fence.
		t := l.window.newest().ticket
		l.requeueUntouched(now)
		l.output.reset()
		l.giveUp(t, fmt.Errorf("%w: %w", core.ErrInvalid, err))
		return true
	}
	return false
}

func (l *Link) sourceSpent() bool { return l.source.spent(l.conn.requests, l.idsInUse()) }

// renewSourcePort moves to another source port if a request is waiting for one. What
// the old one has received is drained before that is written, like any other input.
func (l *Link) renewSourcePort(now core.Time) {
	if l.sourceSpent() && l.window.len() == 0 && l.body.state != bodyDue && now >= l.sendAt() {
		l.source.port.Rebind()
		l.conn.requests = 0
		l.matcher.ids.settleAll()
	}
}
