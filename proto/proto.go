// Package proto is what a protocol implements to be carried by the driver.
//
// A protocol only turns requests into bytes and bytes into messages. Queues,
// timeouts, wire ids, holds and the choice of the command that a reply belongs
// to are the driver's, and the same for all.
package proto

import (
	"time"

	"github.com/devsdk/devsdk/core"
)

// Protocol describes a protocol. It holds only settings, and is safe for
// concurrent use.
type Protocol interface {
	// Traits describes the protocol as spoken on m. An error says that its
	// settings cannot work, and should wrap [core.ErrInvalid].
	Traits(m Medium) (Traits, error)

	// Check runs in Submit, before there is a ticket. It refuses a command that
	// cannot be encoded, with an error that wraps [core.ErrInvalid], and
	// otherwise says whether a reply will come. It should not allocate.
	Check(c core.Command) (reply bool, err error)

	// NewCodec returns the codec for one connection.
	NewCodec() Codec
}

// MediumProtocol is a [Protocol] whose codec depends on what carries the bytes.
// The driver calls NewCodecFor in place of NewCodec.
type MediumProtocol interface {
	Protocol
	NewCodecFor(m Medium) Codec
}

// BodyCounter is a [Protocol] in which a request may announce the length of its
// body. Such a body is sent without [Traits.BodyEnd]. It cannot be aborted,
// since the device takes whatever comes next for it, so it follows its prompt
// even if the command has been abandoned.
type BodyCounter interface {
	Protocol
	CountsBody(r *Request) bool
}

// Selector is a [Protocol] in which many devices share one unit, and a command selects the
// device that answers from then on. Silence after such a command says nothing of the others.
// So it never makes the unit dead, and counts against the connection only once no device is
// left that answered its latest selection.
type Selector interface {
	Protocol

	// Selection returns a number for the device that a payload selects, if it selects one. It
	// runs on the owner, for a payload that Check has passed.
	Selection(payload []byte) (device uint64, ok bool)
}

// Medium is what carries the bytes. It is zero for a socket.
type Medium struct {
	Baud     int
	CharTime time.Duration // of one byte, with its start, parity and stop bits
	Parity   bool          // it is checked, and a byte that fails is read as NUL
}

// Match is how a reply names its request.
type Match uint8

const (
	// ByOrder is for replies that carry no id. One command is on the wire at a
	// time, and the driver lists the requests that each unit may still answer. See
	// [Shaper] and [Fencer] for how it finds its place after a loss.
	ByOrder Match = iota
	// ByID is for replies that repeat [Request.ID].
	ByID
	// ByTicket is for replies that repeat [Request.Ticket].
	ByTicket
)

// Traits are the facts about a protocol that the driver acts on.
type Traits struct {
	Match Match

	// Window is the default number of commands on the wire at once. Zero means 1.
	Window int

	// Units says that requests and replies name one of several units.
	Units bool

	// UnitlessReplies says that some replies name no unit, as a bare
	// acknowledgement does: see [Message.NoUnit]. A late one could be any unit's,
	// so a hold then stops the whole link. It needs Units and ByOrder.
	UnitlessReplies bool

	// SureFences says that every unit which is there answers the first fence that the
	// [Shaper] offers. It is for a bus with UnitlessReplies, on which an absent unit leaves
	// the others in doubt. A blocked command is then written without a fence, to see whether
	// its unit is there. If it ends with [core.ErrDoubtful] the fences follow, and the caller
	// should send it again. Dropping the copies of a reply is left to the codec.
	SureFences bool

	// LongReplies says that a reply may take longer to arrive than the reply
	// timeout. The timeout then starts again, up to the command's deadline,
	// whenever more of the reply comes: input that Decode cannot name yet, or a
	// Part with [Message.Gathered]. It needs ByOrder.
	LongReplies bool

	MaxPayload int // bytes in a command's payload and body together
	MaxRequest int // bytes that Encode appends
	MaxMessage int // bytes that Decode needs to see at once

	// CharTime is that of the serial line which is taken to be behind a socket. Timeouts
	// allow for it as they do for [Medium.CharTime].
	CharTime time.Duration

	// Gap is how long the wire must have been idle before a request.
	Gap time.Duration
	// Turnaround is the pause after a command that has no reply.
	Turnaround time.Duration
	// Silence is how long input must pause for [Wire.Silent]. Zero means never.
	Silence time.Duration
	// Greeting is how long a new socket must have been quiet before the first
	// request. What the device says until then is no reply.
	Greeting time.Duration
	// LateGreeting says that a greeting may come even after that. The driver settles
	// it by a fence, or else waits one reply timeout for what may follow the first reply.
	LateGreeting bool
	// Backlog is how long a new connection must have been quiet before [Unsolicited]
	// input is delivered. What comes until then may have waited in a serial server for
	// any time, and is dropped. The wait for that pause lasts up to 5 s.
	Backlog time.Duration

	// BodyEnd follows a command's body, and BodyAbort is sent in place of both
	// when the command is abandoned. Without BodyEnd a body is refused.
	BodyEnd, BodyAbort string

	// Hint is added to a timeout's message: what a person should check.
	Hint string
}

// Codec encodes and decodes for one connection. Only the owner calls it. It
// should not allocate, and must not keep the pointers that it is passed.
type Codec interface {
	// Encode appends r, without its body, to dst. It also returns the size on the
	// wire of the expected reply, or 0 if that is unknown. A request of which
	// the kernel took no byte may be encoded again, or never be sent.
	Encode(dst []byte, r *Request) (out []byte, replySize int)

	// Decode looks at what begins at in[0], which exists. If it can tell what
	// that is, it fills m, which arrives zeroed, and returns the number of bytes
	// used; it may overwrite those. Otherwise it returns 0, and the next call
	// sees the same bytes, perhaps with more. Returning 0 on more than
	// MaxMessage bytes drops the link.
	//
	// Noise before a message must be returned by a call of its own: where a
	// message begins decides whether it is older than the request.
	Decode(in []byte, w Wire, m *Message) (n int)

	// Verify says whether m, a Reply or Absent, has the shape of the answer to
	// r. The driver has compared the id and the unit. An error should wrap
	// [core.ErrBadReply]. If it returns nil it may first rewrite m.Payload, as to
	// remove padding.
	Verify(r *Request, m *Message) error
}

// Pauser is a [Codec] that at times needs to see what a device sends after a
// command is over, such as a prompt, before the next request is written.
type Pauser interface {
	Codec
	// Pause is called after a Reply, and once a request without one has left. It
	// returns how long to put off the next request.
	Pause() time.Duration
}

// Successor is a [Codec] that needs something of the one that it replaces, because a device
// behind a serial server goes on with its backlog from one connection to the next.
type Successor interface {
	Codec
	// Follow is called before any other method.
	Follow(previous Codec)
}

// Request is a command on its way to the wire.
type Request struct {
	Ticket        core.Ticket
	Payload, Body []byte
	ID            uint16 // for ByID
	Unit          uint8
	NoReply       bool

	// InDoubt says that replies to earlier requests may still come before this
	// one's. A codec that can recognise them reports them as [Late].
	InDoubt bool
}

// Wire is what a decoder may ask about the link.
type Wire interface {
	// Owed returns, for ByOrder, the request that a message from the unit which
	// begins at in[0] could answer: one on the wire, or one that timed out and whose
	// hold still runs. Several replies may come for one that is in doubt. It is
	// nil if there is none, or if in[0] arrived before the request was written.
	// Without Units, ask for unit 0.
	Owed(unit uint8) *Request

	// Silent reports whether no byte has arrived for [Traits.Silence].
	Silent() bool
}

// Kind is what a run of input turned out to be.
type Kind uint8

const (
	// Noise is damaged or meaningless input. A timeout's message mentions it. A run
	// of it counts as one damaged message, and so does each piece with a [Message.Err].
	Noise Kind = iota
	// Part is sound input that ends nothing: an echo, a blank line, or a piece of
	// a reply that the codec is gathering.
	Part
	// Reply is a whole reply, whether or not anything waits for it. The driver
	// counts them against the replies that are owed, so one reply must never be
	// reported as two.
	Reply
	// Absent is a converter's Reply that the unit behind it did not answer. It
	// completes the command, and counts against the unit like a timeout. It is
	// always [Message.Interim].
	Absent
	// Unsolicited is input that the device sent of its own accord.
	Unsolicited
	// Prompt asks for the body of the owed request.
	Prompt
	// Fatal is input after which no message boundary can be trusted. The link is
	// dropped with Err as the cause.
	Fatal
	// Late is a whole reply that is known to answer an earlier request than the
	// owed one, as when it comes before that request's echo. It is dropped.
	Late
	// Broken is a reply whose end cannot be trusted, under ByOrder. It fails the
	// owed command with Err. What follows may be the rest of it, so the unit is
	// held and is then in doubt.
	Broken
)

// Message is a decoded run of input.
type Message struct {
	// Payload goes to the callback. It is a slice of the input, or of memory
	// that the codec leaves alone until the next Encode.
	Payload []byte

	// Err is the cause of Fatal and Broken. On a Reply it says that this is the
	// reply but cannot be used, as when it is too long, and fails the command. It
	// should wrap [core.ErrBadReply]. On Noise it may say what the damage is.
	Err error

	Ticket core.Ticket // for ByTicket
	ID     uint16      // for ByID
	Unit   uint8
	Kind   Kind

	// Interim marks a Reply after which the true one may still come, such as a
	// converter's report. It completes the command, and its request stays owed.
	Interim bool

	// Echoed marks a Reply that directly follows the device's echo of the owed request,
	// or of an earlier one with the same text. Even a refusal can then serve a fence.
	Echoed bool

	// NoUnit marks a reply that names no unit, under [Traits.UnitlessReplies].
	NoUnit bool

	// Gathered marks a Part that is a piece of the owed reply, as opposed to an
	// echo or a blank line.
	Gathered bool
}

// PlainReader is a [Protocol] that can tell which commands change nothing in a device,
// so that earlier replies may be reused. Without it, every command is taken to.
type PlainReader interface {
	Protocol

	// IsPlainRead runs on the owner, for a payload that Check has passed.
	IsPlainRead(payload []byte) bool
}
