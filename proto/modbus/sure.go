package modbus

import (
	"bytes"
	"context"
	"fmt"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
)

// maxAsks bounds how often one read is sent in search of a reply that is not doubtful.
const maxAsks = 3

var errDoubtful = fmt.Errorf("%w: it may be an earlier request's", core.ErrBadReply)

// markedDoer is a Doer that also says when a reply is [core.Event.Doubtful].
type markedDoer interface {
	DoMarked(ctx context.Context, c core.Command, dst []byte) (reply []byte, doubtful bool, err error)
}

// Sure returns a client like c that takes no reply marked as [core.Event.Doubtful],
// unless it repeats the value written. A read of functions 1 to 4 is then sent again,
// three times in all at most, so it does not suit registers that a read changes. Any
// other call fails with [core.ErrBadReply], and may have been carried out.
//
// It needs the Doer's method DoMarked, which an open device has.
func (c Client) Sure() Client {
	c.sure = true
	return c
}

// do runs a command, and appends its reply to dst, which is empty.
func (c Client) do(ctx context.Context, command core.Command, dst []byte) ([]byte, error) {
	marked, ok := c.doer.(markedDoer)
	if !c.sure || !ok {
		return c.doer.Do(ctx, command, dst)
	}
	for range maxAsks {
		reply, doubtful, err := marked.DoMarked(ctx, command, dst)
		if err != nil || !doubtful || c.repeatsValue(command.Payload, reply) {
			return reply, err
		}
		if !mbwire.IsPlainRead(command.Payload) {
			break
		}
	}
	return nil, errDoubtful
}

// repeatsValue reports whether a reply is the whole of a write. That of function 15 or
// 16 has only the range, and may confirm an earlier write of other values.
func (c Client) repeatsValue(request, reply []byte) bool {
	return bytes.Equal(reply, request) && c.widths.WriteEcho(request) != nil
}
