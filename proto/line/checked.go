package line

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/devsdk/devsdk/core"
)

// maxQueuedErrors is how many entries of an error queue are read at most.
const maxQueuedErrors = 256

// exclusiveDoer can keep other callers' commands out of a sequence.
type exclusiveDoer interface {
	Exclusive(ctx context.Context, f func(core.Doer) error) error
}

// fencingDoer sends requests of its own, called fences, after a lost or late reply. An
// instrument that does not know one leaves it unanswered, and puts an error in its queue.
type fencingDoer interface {
	// Fences returns how many have gone unanswered, and whether another may be needed.
	Fences() (unanswered uint64, due bool)
}

// WriteChecked is Write for a SCPI instrument, followed by SYST:ERR? until the
// error queue is empty. Each entry is returned as a [*SCPIError], joined if there
// are several; they include any that unchecked commands left there. On an open
// device no other caller's command comes in between.
//
// After a lost or late reply the queue may also hold an error that the driver's own
// fence caused. It is then emptied before the write, and those entries are dropped, once
// for each client that [NewClient] has made. If a fence goes unanswered after the write,
// any entries give [core.ErrDoubtful].
func (c Client) WriteChecked(ctx context.Context, command string) error {
	e, ok := c.doer.(exclusiveDoer)
	if !ok {
		return c.writeChecked(ctx, command)
	}
	return e.Exclusive(ctx, func(d core.Doer) error {
		inSequence := c
		inSequence.doer = d
		return inSequence.writeChecked(ctx, command)
	})
}

func (c Client) writeChecked(ctx context.Context, command string) error {
	before, entries, err := c.dropFenceErrors(ctx)
	if err != nil {
		return fmt.Errorf("the command was not sent, since emptying the error queue failed: %w", err)
	}
	if err := c.Write(ctx, command); err != nil {
		return err
	}
	own, err := c.readErrors(ctx)
	entries = append(entries, own...)
	if err != nil {
		err = fmt.Errorf("the command was sent, but reading the error queue failed: %w", err)
	}
	if after, _ := c.fences(); after != before && len(entries) > 0 {
		// They are given as text, so that no caller takes one for the command's own.
		doubt := fmt.Errorf("the command was sent, but a fence may have caused what is in the error queue, %v: %w", entries, core.ErrDoubtful)
		return errors.Join(doubt, err)
	}
	return errors.Join(append(entries, err)...)
}

// dropFenceErrors empties the error queue if a fence may have added to it, or is about to.
// It returns the count of unanswered fences that the queue is known to be clear of, and
// the entries if no fence can have caused them.
func (c Client) dropFenceErrors(ctx context.Context) (cleared uint64, kept []error, err error) {
	unanswered, due := c.fences()
	if !due && unanswered == c.fencesCleared.Load() {
		return unanswered, nil, nil
	}
	entries, err := c.readErrors(ctx)
	if err != nil {
		return 0, nil, err
	}
	// Any fence that those queries needed was sent before them.
	unanswered, _ = c.fences()
	if c.fencesCleared.Swap(unanswered) == unanswered {
		kept = entries
	}
	return unanswered, kept, nil
}

func (c Client) fences() (unanswered uint64, due bool) {
	if d, ok := c.doer.(fencingDoer); ok {
		return d.Fences()
	}
	return 0, false
}

// readErrors empties the error queue. It returns the entries that it got, even if it fails.
func (c Client) readErrors(ctx context.Context) (entries []error, err error) {
	for range maxQueuedErrors {
		entry, err := c.nextError(ctx)
		if err != nil || entry.Code == 0 {
			return entries, err
		}
		entries = append(entries, entry)
	}
	return entries, fmt.Errorf("%w: it is not empty after %d entries", core.ErrBadReply, maxQueuedErrors)
}

// nextError takes an entry from the error queue.
func (c Client) nextError(ctx context.Context) (*SCPIError, error) {
	reply, err := c.Query(ctx, "SYST:ERR?")
	if err != nil {
		return nil, err
	}
	entry := strings.TrimSpace(reply)
	if header, rest, _ := strings.Cut(entry, " "); strings.Contains(strings.ToUpper(header), "SYST") {
		entry = rest // the instrument repeats the query's header
	}
	end := strings.IndexAny(entry+",", ", ")
	code, err := strconv.Atoi(entry[:end])
	if err != nil && !strings.EqualFold(strings.Trim(entry, `".`), "no error") {
		return nil, fmt.Errorf("%w: SYST:ERR? was answered with %.64q, which has no error number", core.ErrBadReply, reply)
	}
	text := strings.TrimLeft(entry[end:], ", ")
	if len(text) > 1 && text[0] == '"' && text[len(text)-1] == '"' {
		text = strings.ReplaceAll(text[1:len(text)-1], `""`, `"`)
	}
	return &SCPIError{Code: code, Text: text}, nil
}

// SCPIError is an entry of an instrument's error queue.
type SCPIError struct {
	Code int    // negative for the standard errors, such as -113
	Text string // "Undefined header"
}

// Error gives the code and quotes the text.
func (e *SCPIError) Error() string {
	return fmt.Sprintf("the instrument reports error %d, %q", e.Code, e.Text)
}
