package link

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/setting"
	"github.com/devsdk/devsdk/linux/internal/link/pacer"
	"github.com/devsdk/devsdk/linux/internal/link/replies"
	"github.com/devsdk/devsdk/proto"
)

const (
	// maxWindow bounds the search for a reply that comes out of order.
	maxWindow = 4096
	// maxPayload bounds a command, and maxMessage the same with its framing.
	maxPayload = 512 << 20
	maxMessage = maxPayload + 64<<10
	// defaultDepth is the ingress and the quota, unless the window is wider.
	defaultDepth = 64
)

// NoFence is the Fence of a link that sends none.
const NoFence = "<none: no fence at all>"

// Config is a link's settings. Those that package linux offers are described
// there; here every default has been filled in unless a comment says otherwise.
type Config struct {
	Name     string // for errors
	Protocol proto.Protocol
	Medium   proto.Medium

	LocalPort bool   // as in backend.Endpoint
	Datagrams bool   // the port is a backend.DatagramPort
	Heartbeat string // as in backend.Endpoint

	// The machine's sizes. MaxPayload comes from the protocol.
	Instance       uint64
	Ingress, Quota int // zero: 64, or the window if that is wider
	History        int

	Window         int // zero: the protocol's
	ReplyTimeout   time.Duration
	Hold           time.Duration // zero: the command's reply timeout
	Fence          string        // empty: the protocol's
	Owed           []byte
	ConnectTimeout time.Duration
	MinBackoff     time.Duration
	MaxBackoff     time.Duration
	NoReconnect    bool
	ReopenAfter    int           // negative: never
	DeadAfter      int           // negative: never
	ProbeEvery     time.Duration // zero: depends on the reply timeout
	Setup          []core.Command
	CheckSetup     func(index int, reply []byte, refusal error) error // may be nil
	Quirks         Quirks

	NoShortPath bool // for the simulator, which checks that it changes nothing
}

// Memory is where a link's commands are kept, as in [core.Config]. The zero value is the Go heap.
type Memory struct {
	Allocate          func(size int) ([]byte, error)
	AllocateReceivers func(count int) []core.Receiver
	LargePayloads     core.PayloadPool
}

// Quirks mirrors linux.Quirks.
type Quirks struct {
	ConnectPause         time.Duration
	Gap                  time.Duration
	ConnectionPerCommand bool
	AnyUnit              bool
	ZeroID               bool
	Echo                 bool
	HoldUnits            bool
	AnyID                bool
}

// Rules is a checked Config and what follows from it. It never changes, so any
// goroutine may use it.
type Rules struct {
	Config
	Traits proto.Traits

	// Match is the protocol's, unless a quirk makes its ids useless.
	Match proto.Match

	// proved says that a reply is delivered only once order and shape show whose it is.
	// That is so without ids, and where a converter may put the newest id on a late reply.
	proved bool
	// ordered says that only their order identifies replies. Input is then read to its end
	// before each write, and a unit is held after a timeout.
	ordered bool

	selector proto.Selector // nil unless the protocol is one
}

// NewRules checks c. An error wraps [core.ErrInvalid].
func NewRules(c Config) (*Rules, error) {
	traits, err := c.Protocol.Traits(c.Medium)
	if err != nil {
		return nil, err
	}
	r := &Rules{Config: c, Traits: traits, Match: traits.Match}
	if c.Quirks.ZeroID || c.Quirks.AnyID {
		r.Match = proto.ByOrder
	}
	r.ordered = r.Match == proto.ByOrder || c.Quirks.HoldUnits
	r.selector, _ = c.Protocol.(proto.Selector)
	if err := errors.Join(r.checkTraits(), setting.Blame(r.setWindow(), "Window")); err != nil {
		return nil, fmt.Errorf("%w: %w", core.ErrInvalid, err)
	}
	r.proved = r.ordered || r.Match == proto.ByID && r.Window == 1 && isShaped(r) && c.Fence != NoFence
	if err := r.checkFence(); err != nil {
		return nil, setting.Blame(err, "Fence")
	}
	r.Setup = slices.Clone(c.Setup)
	for i := range r.Setup {
		s := &r.Setup[i]
		s.Payload, s.Body = slices.Clone(s.Payload), slices.Clone(s.Body)
		if err := r.Prepare(s); err != nil {
			return nil, setting.Blame(fmt.Errorf("setup command %d: %w", i+1, err), "Setup")
		}
	}
	return r, nil
}

func (r *Rules) checkTraits() error {
	switch t := r.Traits; {
	case min(t.MaxPayload, t.MaxRequest, t.MaxMessage) < 1 || t.MaxPayload > maxPayload || max(t.MaxRequest, t.MaxMessage) > maxMessage:
		return errors.New("the protocol's MaxPayload, MaxRequest and MaxMessage must be from 1 byte to 512 MiB, and 64 KiB more for framing")
	case t.Window < 0 || t.Window > maxWindow:
		return fmt.Errorf("the protocol's Window %d is not from 1 to %d", t.Window, maxWindow)
	case (t.LongReplies || t.UnitlessReplies) && t.Match != proto.ByOrder:
		return errors.New("the protocol's LongReplies and UnitlessReplies need ByOrder")
	case t.SureFences && (!t.UnitlessReplies || !isShaped(r)):
		return errors.New("the protocol's SureFences needs UnitlessReplies and a Shaper")
	case (r.Quirks.ZeroID || r.Quirks.AnyID) && t.Match != proto.ByID:
		return setting.Blame(errors.New("the zero id and any id quirks need a protocol with transaction ids, such as Modbus TCP"), "ZeroID", "AnyID")
	case (r.Quirks.ZeroID || r.Quirks.AnyID) && strings.HasPrefix(r.Heartbeat, "\x00"):
		return setting.Blame(errors.New("a heartbeat that begins with a zero byte cannot be told from transaction id 0"), "ZeroID", "AnyID")
	case r.Quirks.AnyUnit && !t.Units:
		return errors.New("the any unit quirk needs a protocol with units, such as Modbus")
	}
	return nil
}

func (r *Rules) checkFence() error {
	if r.Fence == "" || r.Fence == NoFence {
		return nil
	}
	if !r.proved {
		return fmt.Errorf("%w: this link sends no fence, since the ids in its replies are trusted", core.ErrInvalid)
	}
	fence := core.Command{Payload: []byte(r.Fence)}
	if r.Traits.Units {
		fence.Unit = 1 // any that is not a broadcast
	}
	if err := r.Prepare(&fence); err != nil {
		return fmt.Errorf("the fence %q: %w", r.Fence, err)
	}
	if fence.NoReply {
		return fmt.Errorf("%w: the fence %q has no reply; give a query", core.ErrInvalid, r.Fence)
	}
	if isShaped(r) && !replies.IsPlainRead(r.Protocol, fence.Payload) {
		return fmt.Errorf("%w: the fence % x is not a plain read", core.ErrInvalid, r.Fence)
	}
	return nil
}

func (r *Rules) setWindow() error {
	var single string
	switch {
	case r.Match == proto.ByOrder:
		single = "replies carry no id"
	case r.ordered || r.Quirks.Echo || r.Quirks.ConnectionPerCommand:
		single = "the hold, echo or connection per command quirk is on"
	}
	switch {
	case r.Window < 0 || r.Window > maxWindow:
		return fmt.Errorf("window %d is not from 1 to %d", r.Window, maxWindow)
	case single != "" && r.Window > 1:
		return fmt.Errorf("the window cannot be %d where %s: it is 1", r.Window, single)
	case single != "":
		r.Window = 1
	default:
		r.Window = cmp.Or(r.Window, r.Traits.Window, 1)
	}
	depth := max(defaultDepth, r.Window)
	r.Ingress, r.Quota = cmp.Or(r.Ingress, depth), cmp.Or(r.Quota, depth)
	r.Window = min(r.Window, r.Quota)
	return nil
}

// Prepare checks c, and fills in its reply timeout and whether it has a reply.
func (r *Rules) Prepare(c *core.Command) error {
	reply, err := r.Protocol.Check(*c)
	switch size := len(c.Payload) + len(c.Body); {
	case err != nil:
		return err
	case size > r.Traits.MaxPayload:
		return fmt.Errorf("%w: a payload of %d bytes is over the limit of %d", core.ErrInvalid, size, r.Traits.MaxPayload)
	case c.ReplyTimeout < 0:
		return fmt.Errorf("%w: reply timeout %v is negative", core.ErrInvalid, c.ReplyTimeout)
	case c.Unit != 0 && !r.Traits.Units:
		return setting.Errorf("%w: unit %d, but the device's %s has no units: set it to one of Modbus", core.ErrInvalid, c.Unit, setting.Name("Protocol"))
	case c.Body != nil && (r.Traits.BodyEnd == "" || r.Match != proto.ByOrder || c.NoReply || !reply):
		return fmt.Errorf("%w: a body needs a protocol that prompts for it, and a reply", core.ErrInvalid)
	}
	if !reply {
		c.NoReply = true
	}
	if c.ReplyTimeout == 0 {
		c.ReplyTimeout = r.ReplyTimeout
	}
	return nil
}

func (r *Rules) newCodec() proto.Codec {
	if p, ok := r.Protocol.(proto.MediumProtocol); ok {
		return p.NewCodecFor(r.Medium)
	}
	return r.Protocol.NewCodec()
}

func (r *Rules) countsBody(request *proto.Request) bool {
	p, ok := r.Protocol.(proto.BodyCounter)
	return ok && p.CountsBody(request)
}

// findsEcho reports whether the link looks for an adapter's echo by itself. For that it
// needs a read request whose echo cannot be mistaken for the reply.
func (r *Rules) findsEcho() bool {
	return r.Traits.Match == proto.ByOrder && isShaped(r) && !r.Datagrams
}

func (r *Rules) pauses() pacer.Config {
	c := pacer.Config{
		CharTime: cmp.Or(r.Medium.CharTime, r.Traits.CharTime), IdleGap: r.Traits.Gap, CommandGap: max(r.Traits.Gap, r.Quirks.Gap),
		Turnaround: r.Traits.Turnaround, ConnectPause: r.Quirks.ConnectPause, Silence: r.Traits.Silence,
		Pipelined: r.Window > 1,
	}
	if !r.LocalPort && !r.Datagrams {
		c.Greeting = r.Traits.Greeting
	}
	return c
}

// batchSize is the room for all but one of a window of frames.
func (r *Rules) batchSize(frame int) int {
	return int(min(int64(r.Window-1)*int64(frame), maxTransfer))
}

// silence is the pause in the input that the link must know of, or zero.
func (r *Rules) silence() time.Duration {
	if r.Heartbeat != "" {
		return cmp.Or(r.Traits.Silence, pacer.BatchPause)
	}
	return r.Traits.Silence
}

// floodLimit is how much input may put off a reply timeout: bytes, or datagrams.
func (r *Rules) floodLimit() int64 {
	if r.Datagrams {
		return int64(r.Window) + datagramMargin
	}
	return int64(r.Window)*int64(r.Traits.MaxMessage) + floodMargin
}

// firstInput is the room for the first read. A datagram that did not fit would be cut off.
func (r *Rules) firstInput() int {
	if r.Datagrams {
		return maxTransfer + minRead
	}
	return firstRoom
}

// inputLimit is the most input that is ever kept.
func (r *Rules) inputLimit() int {
	size := r.Traits.MaxMessage + max(r.batchSize(r.Traits.MaxMessage), minRead)
	if r.Quirks.Echo || r.findsEcho() {
		size += r.Traits.MaxRequest
	}
	return size
}
