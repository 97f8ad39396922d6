package link

import (
	"cmp"
	"fmt"

	"github.com/devsdk/devsdk/core"
)

// observation is what was seen in place of a reply. Later ones tell more.
type observation uint8

const (
	sawNothing    observation = iota
	sawNothingYet             // from a unit whose last reply was late
	sawOnlyEcho
	sawNoise
	sawOtherReply
	sawOtherUnit
	sawPart
	sawNoEcho
	observations
)

// Where an observation has no advice of its own, the protocol's hint is given.
var explanations = [observations]struct{ what, advice string }{
	sawNothing:    {"nothing came back", ""},
	sawNothingYet: {"nothing came in time, and the previous reply was late", "raise the reply timeout"},
	sawOnlyEcho:   {"only the adapter's echo came back", ""},
	sawNoise:      {"bytes came back with a bad CRC or no valid form", ""},
	sawPart:       {"a reply began but did not end", ""},
	sawOtherReply: {"only a reply to another request came back", "check whether the device needs longer and, where requests have ids, repeats them"},
	sawOtherUnit:  {"only another unit answered", "check the unit number, and for a second master"},
	sawNoEcho:     {"the request's echo did not come back", "check that the adapter echoes"},
}

// timeoutEvidence collects what explains a reply timeout, since the wire last
// carried a good reply or was empty.
type timeoutEvidence struct {
	seen     observation
	mismatch error // why a reply that came in a request's turn was not its own

	errors *[observations]timeoutError // made ahead, so that an ending allocates nothing
}

func newTimeoutEvidence(hint string) timeoutEvidence {
	e := timeoutEvidence{errors: new([observations]timeoutError)}
	for o := range observations {
		e.errors[o] = timeoutError{&hint, o}
	}
	return e
}

func (e *timeoutEvidence) saw(o observation) { e.seen = max(e.seen, o) }

func (e *timeoutEvidence) reset() { e.seen, e.mismatch = sawNothing, nil }

// cause returns the error for a timeout, given how the input stands just now.
func (e *timeoutEvidence) cause(now observation) error {
	if e.mismatch != nil {
		return e.mismatch
	}
	return &e.errors[max(e.seen, now)]
}

// timeoutError is the cause of a reply timeout.
type timeoutError struct {
	hint *string
	saw  observation
}

func (e *timeoutError) Error() string {
	explanation := explanations[e.saw]
	advice := cmp.Or(explanation.advice, *e.hint, "check that the device is on, and speaks this protocol")
	return fmt.Sprintf("%v: %s; %s", core.ErrNoReply, explanation.what, advice)
}

func (*timeoutError) Unwrap() error { return core.ErrNoReply }
