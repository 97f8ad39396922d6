package link

import (
	"cmp"
	"fmt"

	"github.com/devsdk/devsdk/core"
)

// sight is what was seen in place of a reply, the most telling last.
type sight uint8

const (
	sawNothing    sight = iota
	sawNothingYet       // from a unit whose last reply was late
	sawOnlyEcho
	sawNoise
	sawOtherReply
	sawOtherUnit
	sawPart
	sawNoEcho
)

// Where a sight has no advice of its own, the protocol's hint is given.
var sights = [...]struct{ what, advice string }{
	sawNothing:    {"nothing came back", ""},
	sawNothingYet: {"nothing came in time, and the previous reply was late", "raise the reply timeout"},
	sawOnlyEcho:   {"only the adapter's echo came back", ""},
	sawNoise:      {"bytes came back with a bad CRC or no valid form", ""},
	sawPart:       {"a reply began but did not end", ""},
	sawOtherReply: {"only a reply to another request came back", "check whether the device needs longer and, where requests have ids, repeats them"},
	sawOtherUnit:  {"only another unit answered", "check the unit number, and for a second master"},
	sawNoEcho:     {"the request's echo did not come back", "check that the adapter echoes"},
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
	sight := sights[s.saw]
	advice := cmp.Or(sight.advice, *s.hint, "check that the device is on, and speaks this protocol")
	return fmt.Sprintf("%v: %s; %s", core.ErrNoReply, sight.what, advice)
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
