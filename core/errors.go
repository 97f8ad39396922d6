package core

import (
	"context"
	"errors"
	"fmt"
	"os"
)

// Why a call is refused or a command rejected.
var (
	// ErrInvalid means that a command, address or option can never work.
	ErrInvalid = errors.New("invalid argument")
	// ErrFull means that the ingress, the quota or the memory for payloads is full.
	ErrFull = errors.New("no room")
	// ErrClosed means that a device or loop is stopping or closed. It is also the
	// cause of the endings that a stop brings.
	ErrClosed = errors.New("device closed")
	// ErrExhausted means that a device has used up its ticket ids or generations.
	ErrExhausted = errors.New("ticket numbers used up")
	// ErrOwnerContext means that a callback made a call that would wait for its own loop.
	ErrOwnerContext = errors.New("a callback cannot wait for its own loop")
)

// Why a command ends without its reply.
var (
	// ErrNoReply means that a command may have been sent and was not answered in
	// time. Like ErrExpired it also matches [context.DeadlineExceeded] and
	// [os.ErrDeadlineExceeded].
	ErrNoReply error = timeoutError("no reply")
	// ErrExpired means that a command's deadline passed before it was sent.
	ErrExpired error = timeoutError("deadline passed before the command was sent")
	// ErrDeadUnit means that a command was not sent, because its unit keeps timing out.
	ErrDeadUnit = errors.New("unit is dead")
	// ErrLinkDown means that the link is not up, or was lost while the command was live.
	ErrLinkDown = errors.New("link down")
	// ErrBadReply means that a reply does not fit its request.
	ErrBadReply = errors.New("bad reply")
	// ErrDoubtful means that a reply came which fits the command, but may answer an
	// earlier one. [Diagnosis.Reply] holds it. It also matches ErrBadReply.
	ErrDoubtful = fmt.Errorf("%w: it may answer an earlier request", ErrBadReply)
)

// These are made once, so that an ending allocates nothing.
var (
	errIngressFull = fmt.Errorf("%w: the ingress is full", ErrFull)
	errQuotaFull   = fmt.Errorf("%w: the quota is full", ErrFull)
	errStarting    = fmt.Errorf("%w: still connecting", ErrLinkDown)
	errGeneration  = fmt.Errorf("%w: it was reopened after the command was queued", ErrLinkDown)
	errDeadline    = fmt.Errorf("%w before the deadline", ErrNoReply)
)

type timeoutError string

func (e timeoutError) Error() string { return string(e) }

func (timeoutError) Is(target error) bool {
	return target == context.DeadlineExceeded || target == os.ErrDeadlineExceeded
}

// Error is how a blocking call reports a command that did not complete.
type Error struct {
	Ticket    Ticket // zero if the command never got one
	Ending    Kind   // TimedOut, Cancelled or Failed
	MaybeSent bool   // as in [Event]
	Cause     error
}

// Error gives the cause, whether the device may have acted, and the ticket.
func (e *Error) Error() string {
	sent := "not sent"
	if e.MaybeSent {
		sent = "may have been sent"
	}
	if e.Ticket == (Ticket{}) {
		return fmt.Sprintf("%v (%s)", e.Cause, sent)
	}
	return fmt.Sprintf("%v (%s, ticket %v)", e.Cause, sent, e.Ticket)
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Cause }

// Timeout reports whether the command timed out, as [os.IsTimeout] asks.
func (e *Error) Timeout() bool { return e.Ending == TimedOut }
