//go:build linux

package sweep

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/devsdk/devsdk/internal/sleep"
	"github.com/devsdk/devsdk/proto/modbus"
)

const (
	// A read that gets no verdict is made this often. A unit that is busy gets a pause, which doubles.
	mostTries = 5
	busyPause = 50 * time.Millisecond

	// After so many reads that were ignored twice, silence counts as the unit's way to refuse.
	usualSilence = 2

	// mostRepeats bounds the reads that confirm an answer. One that cannot be proved gets them
	// all, so that it would take as many late replies to make up an address.
	mostRepeats = 4
)

// verdict is what a unit has made of a read.
type verdict uint8

const (
	untried     verdict = iota // or tried with no verdict, as when the unit stayed busy
	answered                   // with values
	refused                    // by an exception
	unsupported                // by exception 1, which is about the whole table
	ignored                    // by silence or by hanging up, though it answered the next request
)

type answer struct {
	verdict verdict
	values  []uint16 // a bit is 0 or 1
	proved  bool     // the values cannot be those of an earlier read

	lookalike bool // as in a reply
}

// reader gets a verdict for each read, whatever a single request may meet.
type reader struct {
	*wire

	// silences has, for each table, the reads that were ignored for good, less those refused.
	silences [modbus.Discrete + 1]int
}

// read returns an error only if the sweep must end.
func (r *reader) read(ctx context.Context, a Area) (answer, error) {
	got, err := r.insist(ctx, a)
	if got.proved && !got.lookalike {
		return got, err
	}
	// Proof assumes that a unit answers in order. A sweep leaves so many reads unanswered that
	// it does not rest on that alone: a reply that looks like one of theirs must come again.
	for repeat := 0; repeat < mostRepeats && err == nil && got.verdict == answered; repeat++ {
		before := got.values
		got, err = r.insist(ctx, a)
		if got.proved && slices.Equal(got.values, before) {
			break
		}
	}
	return got, err
}

// insist repeats a read while the unit is busy or late, or may only have lost it.
func (r *reader) insist(ctx context.Context, a Area) (answer, error) {
	request, err := a.Request()
	if err != nil {
		return answer{}, err
	}
	mayBeLost := r.silences[a.Table] < usualSilence
	for try := 0; try < mostTries; {
		reply, err := r.exchange(ctx, request)
		switch {
		case errors.Is(err, errLate):
		case errors.Is(err, errUnclear):
			try++
		case errors.Is(err, errSilent) && mayBeLost:
			mayBeLost = false
		case errors.Is(err, errSilent):
			r.silences[a.Table]++
			return answer{verdict: ignored}, nil
		case err != nil:
			return answer{}, err
		case isBusy(reply.pdu):
			if err := sleep.For(ctx, busyPause<<try); err != nil {
				return answer{}, err
			}
			try++
		default:
			got, err := decode(a, reply)
			if got.verdict != answered {
				r.silences[a.Table]--
			}
			return got, err
		}
	}
	return answer{verdict: untried}, nil
}

func isBusy(pdu []byte) bool {
	err := modbus.ReplyError(pdu)
	return errors.Is(err, modbus.ServerDeviceBusy) || errors.Is(err, modbus.Acknowledge)
}

func decode(a Area, r reply) (answer, error) {
	switch exception, isException := errors.AsType[modbus.Exception](modbus.ReplyError(r.pdu)); {
	case exception == modbus.IllegalFunction:
		return answer{verdict: unsupported}, nil
	case isException:
		return answer{verdict: refused}, nil
	}
	got := answer{verdict: answered, values: make([]uint16, a.Count), proved: r.proved, lookalike: r.lookalike}
	if !a.Table.HasBits() {
		return got, modbus.ParseRegisters(r.pdu, got.values)
	}
	bits := make([]bool, a.Count)
	err := modbus.ParseBits(r.pdu, bits)
	for i, on := range bits {
		if on {
			got.values[i] = 1
		}
	}
	return got, err
}
