package proto

// Shape is what can be told of a reply without knowing its request. The driver uses
// it to decide which of the requests that a unit still owes a reply may answer.
type Shape struct {
	// Kinds has a bit for each kind of request that the reply may belong to, such as
	// one for each Modbus function.
	Kinds uint32

	// Form tells replies of one kind apart, as by their length. Zero stands for any
	// form, and is also the form of a refusal that could answer any of them.
	Form uint32
}

// Fits reports whether a reply of one shape could be taken for one of the other.
func (s Shape) Fits(other Shape) bool {
	return s.Kinds&other.Kinds != 0 && (s.Form == other.Form || s.Form == 0 || other.Form == 0)
}

// Shaper is a [Protocol] whose replies differ in a way that their requests foretell.
// Any harmless request with a reply of another shape can then serve as a fence: a
// request that the driver sends by itself, to find its place after a lost reply.
//
// Its methods run on the owner, only after a reply has gone missing, and should not
// allocate. Its codec must find the boundaries of replies after a loss of input.
type Shaper interface {
	Protocol

	// RequestShape returns a shape that every reply to the payload fits.
	RequestShape(payload []byte) Shape

	// ReplyShape returns the shape of a decoded reply that Verify has yet to see.
	ReplyShape(reply []byte) Shape

	// AppendFence appends to dst the payload of a request that changes nothing, for use
	// before the blocked one. The driver asks for each n from 0 to MaxFences-1, and
	// prefers the lower. If there is none for this n it returns dst.
	AppendFence(dst, blocked []byte, n int) []byte
}

// MaxFences is the most fences that a protocol may offer.
const MaxFences = 4

// Fencer is a [Protocol] whose replies all look alike, but which has harmless queries
// with a constant answer. The driver learns the answers and uses the queries as
// fences. One is enough for most losses, and two for any number.
type Fencer interface {
	Protocol

	// Fences returns the queries, the best first, and at most [MaxFences].
	Fences() []string

	// Resembles reports whether a command may have the same answer as query n, as
	// another spelling of it does. It runs on the owner, and should not allocate.
	Resembles(payload []byte, n int) bool
}
