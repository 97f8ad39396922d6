package line_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto/line"
)

// instrument gives its replies in turn, and then repeats the last.
type instrument struct{ replies []string }

func (i *instrument) Do(_ context.Context, c core.Command, dst []byte) ([]byte, error) {
	if c.NoReply {
		return dst, nil
	}
	dst = append(dst, i.replies[0]...)
	i.replies = i.replies[min(1, len(i.replies)-1):]
	return dst, nil
}

func TestErrorQueue(t *testing.T) {
	write := func(replies ...string) error {
		return line.NewClient(&instrument{replies}).WriteChecked(t.Context(), "VOLT 5")
	}
	for _, none := range want(`+0,"No error"`, "0", " 0, No error ", `:SYSTEM:ERROR 0,"No error"`, "No Error", "0 No error") {
		require.NoError(t, write(none), none)
	}
	err := write(`-113,"Undefined header; ""VOLT"""`, "201 Too hot", "0")
	first, _ := errors.AsType[*line.SCPIError](err)
	require.Equal(t, &line.SCPIError{Code: -113, Text: `Undefined header; "VOLT"`}, first)
	require.ErrorContains(t, err, `error 201, "Too hot"`)

	require.ErrorIs(t, write("1.5"), core.ErrBadReply)
	require.ErrorIs(t, write(""), core.ErrBadReply)
	require.ErrorContains(t, write("-1,a"), "not empty after")
}

// shared has a queue for its exclusive sequences, and errors for everyone else.
type shared struct{ instrument }

func (*shared) Exclusive(_ context.Context, f func(core.Doer) error) error {
	return f(&instrument{want("0")})
}

func TestCheckedWriteIsExclusive(t *testing.T) {
	d := &shared{instrument{want("-1,another caller's", "0")}}
	require.NoError(t, line.NewClient(d).WriteChecked(t.Context(), "VOLT 5"))
}

// timed answers with the reply timeout that it was given.
type timed struct{}

func (timed) Do(_ context.Context, c core.Command, dst []byte) ([]byte, error) {
	return append(dst, c.ReplyTimeout.String()...), nil
}

func TestWithReplyTimeoutChangesOnlyTheCopy(t *testing.T) {
	plain := line.NewClient(timed{})
	for want, client := range map[string]line.Client{"15s": plain.WithReplyTimeout(15 * time.Second), "0s": plain} {
		got, err := client.Query(t.Context(), "*OPC?")
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}
