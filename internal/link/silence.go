package link

import "github.com/devsdk/devsdk/core"

// sight is what was seen in place of a reply, the most telling last.
type sight uint8

const (
	sawNothing sight = iota
	sawOnlyEcho
	sawNoise
	sawOtherReply
	sawOtherUnit
	sawPart
	sawNoEcho
)

var sights = [...]string{
	sawNothing:    "nothing came back; check that the device is on and speaks this protocol, or allow it longer",
	sawOnlyEcho:   "only the adapter's echo came back; check that the device is on and wired to it",
	sawNoise:      "bytes came back with a bad CRC or no valid form; check the protocol, the line settings and for noise",
	sawOtherReply: "only a reply to another request came back; the device may need longer, or may not repeat ids",
	sawOtherUnit:  "only another unit answered; check the unit number, and for a second master",
	sawPart:       "a reply began but did not end; check the protocol and its terminator, or allow it longer",
	sawNoEcho:     "the request's echo did not come back; check that the adapter echoes",
}

// silence is the cause of a reply timeout. A link makes them ahead, so that an
// ending allocates nothing.
type silence struct {
	hint *string
	saw  sight
}

func newSilences(hint string) []silence {
	all := make([]silence, len(sights))
	for i := range all {
		all[i] = silence{&hint, sight(i)}
	}
	return all
}

func (s *silence) Error() string {
	text := core.ErrNoReply.Error() + ": " + sights[s.saw]
	if *s.hint != "" {
		text += "; " + *s.hint
	}
	return text
}

func (*silence) Unwrap() error { return core.ErrNoReply }

func (l *Link) saw(s sight) { l.seen = max(l.seen, s) }

func (l *Link) timeoutCause() error {
	switch {
	case l.misfit != nil:
		return l.misfit
	case l.echo != nil:
		return &l.silences[sawNoEcho]
	case l.start < len(l.in) || l.gathered > 0:
		return &l.silences[sawPart]
	}
	return &l.silences[l.seen]
}
