package link

// bodyExchange follows a device that prompts for a second part of a command, as a
// modem does for a message's text. A device that has prompted takes whatever comes
// next for the body, so it must get the body or the abort before anything else.
type bodyExchange struct {
	state    bodyState
	unit     unitIndex
	prompted bool // false for an abort that is sent in case the prompt was lost
	again    bool // an earlier attempt was cut off, and a body is never sent twice
}

type bodyState uint8

const (
	bodyNone           bodyState = iota
	bodyAwaitingPrompt           // any request may be prompted, even one without a body
	bodyDue                      // the body, or the abort, is the next thing to write
	bodyWriting
)

// begin follows the request that is being written to u.
func (b *bodyExchange) begin(u unitIndex) { *b = bodyExchange{state: bodyAwaitingPrompt, unit: u} }

// busy reports whether the wire is needed for the body or the abort.
func (b *bodyExchange) busy() bool { return b.state >= bodyDue }

// prompt takes a prompt from u. Only the first for a request counts.
func (b *bodyExchange) prompt(u unitIndex) {
	if b.state != bodyNone && b.unit == u && !b.prompted {
		b.state, b.prompted = bodyDue, true
	}
}

// closed records a reply that may be an earlier command's. An unanswered prompt before
// it belonged to that same command, so the device no longer waits for a body.
func (b *bodyExchange) closed(u unitIndex) {
	if b.state == bodyDue && b.unit == u && b.prompted {
		b.begin(u)
	}
}

// timedOut records the reply timeout of a command with a body. The prompt may have
// been lost while the device still waits, so an abort is due.
func (b *bodyExchange) timedOut() {
	if b.state == bodyAwaitingPrompt {
		b.state = bodyDue
	}
}

func (b *bodyExchange) startWrite() { b.state = bodyWriting }

// written ends the exchange, unless the prompt may still come.
func (b *bodyExchange) written() {
	b.state = bodyNone
	if !b.prompted {
		b.state = bodyAwaitingPrompt
	}
}

// interrupted records that the connection has closed. A device that got part of a
// body still waits for its end.
func (b *bodyExchange) interrupted() {
	if b.state == bodyWriting {
		b.lost()
	}
}

// lost records that a body or an abort was written and will never arrive.
func (b *bodyExchange) lost() { b.state, b.again = bodyDue, true }

// withdrawn records that a request to u was never sent. An earlier lost abort stays due.
func (b *bodyExchange) withdrawn(u unitIndex) {
	if !b.again {
		b.end(u)
	}
}

// end records that u has given its final answer, or is no longer waited for.
func (b *bodyExchange) end(u unitIndex) {
	if b.unit == u {
		b.state = bodyNone
	}
}
