package advice

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
)

func TestDescribeKeysNamesKeysAndLeavesADevicesText(t *testing.T) {
	d := &core.Diagnosis{Err: core.ErrNoReply, Seen: []byte("--gap `--echo`"), Hint: "check Quirks.Gap", Advice: []core.Advice{
		{Option: "ReplyTimeout", Value: "2s"}, {Option: "Quirks.AnyID", Value: "true"}, {Option: "Echo", Value: "false"}, {Option: "Finals", Value: `"it's"`},
	}}
	require.Equal(t, "a--b: no reply; got \"--gap \\x60--echo\\x60\"; check `gap`; try `timeout: 2s`, or `any-id: true`, or `echo: false`, or `final: 'it''s'`",
		DescribeKeys(fmt.Errorf("a--b: %w", d)))
}
