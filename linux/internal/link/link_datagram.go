package link

import (
	"fmt"

	"github.com/devsdk/devsdk/core"
)

const (
	// maxDatagram is the most that UDP carries over IPv4.
	maxDatagram = 65507
	// datagramMargin is how many datagrams beyond a window of replies may put off a
	// reply timeout.
	datagramMargin = 256
)

var errOverDatagram = fmt.Errorf("%w: the request is over the %d bytes that a datagram holds", core.ErrInvalid, maxDatagram)

// receivedDatagram decodes one datagram of n bytes, and leaves nothing of it to be
// joined to the next. Damage costs the datagram, and never the link.
func (l *Link) receivedDatagram(n int, now core.Time) error {
	whole := l.input.acceptDatagram(n, now)
	l.pacer.Heard(now)
	if whole {
		if err := l.decode(now); err != nil {
			return err
		}
	}
	if l.input.len() > 0 || l.decoder.inReply() && !l.body.busy() {
		l.discardDatagram(now)
	}
	return nil
}

// discardDatagram drops what is left of a datagram that does not end with a message.
func (l *Link) discardDatagram(now core.Time) {
	l.evidence().record(sawBadDatagram, l.input.pending())
	l.input.discard()
	l.decoder.restart(l.rules.newCodec())
	l.pacer.InMessage(false, 0)
	// If the rest comes in another datagram, it can read as a whole reply. On a bus,
	// frames have checksums that show it.
	if !l.rules.Traits.Units {
		l.accounts.inputLost(now)
	}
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
