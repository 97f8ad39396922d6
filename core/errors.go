package core

import (
	"context"
	"errors"
	"fmt"
	"os"
)

// Why a call is refused or a command rejected.
var (
	// ErrInvalid is a command, address or option that can never work.
	ErrInvalid = errors.New("invalid argument")
	// ErrFull is a full ingress or a full quota.
	ErrFull = errors.New("no room")
	// ErrClosed is a device or loop that is stopping or closed. It is also the
	// cause of the endings that a stop brings.
	ErrClosed = errors.New("device closed")
	// ErrExhausted is the end of a device's ids or generations.
	ErrExhausted = errors.New("ticket numbers used up")
	// ErrOwnerContext is a call from a callback that would wait for the owner.
	ErrOwnerContext = errors.New("a callback cannot wait for its own loop")
)

// Why a command ends without its reply.
var (
	// ErrNoReply is a command that may have been sent and was not answered in
	// time. Like ErrExpired it also matches [context.DeadlineExceeded] and
	// [os.ErrDeadlineExceeded].
	ErrNoReply error = timeoutError("no reply")
	// ErrExpired is a command whose deadline passed before it was sent.
	ErrExpired error = timeoutError("deadline passed before the command was sent")
	// ErrDeadUnit is a command to a unit that keeps timing out. It was not sent.
	ErrDeadUnit = errors.New("unit is dead")
	// ErrLinkDown is a link that is not up, or was lost under the command.
	ErrLinkDown = errors.New("link down")
	// ErrBadReply is a reply that does not fit its request.
	ErrBadReply = errors.New("bad reply")
)

// Causes are made ahead so that an ending allocates nothing.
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
