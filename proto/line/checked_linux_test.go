package line_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testdevice"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/line"
)

func TestCheckedWriteToAnInstrumentThatLacksAFence(t *testing.T) {
	lacking := func(fence string) testdevice.Options {
		return testdevice.Options{Protocol: line.SCPI{}, Knows: func(request []byte) bool { return string(request) != fence }}
	}
	testdevice.Cases{
		testdevice.Identify: lacking(testdevice.Identify),
		testdevice.Version:  lacking(testdevice.Version),
	}.Run(t, func(t *testing.T, b linux.Backend, d *testdevice.Device) {
		c := line.NewClient(testrig.Open(t, d.Address(), linux.Options{Backend: b, Protocol: line.SCPI{}, ReplyTimeout: testdevice.Timeout}))
		// check gives the instrument's verdict. A write that is made while a fence
		// is being tried in vain has none.
		check := func(command string) (err error) {
			testrig.Until(t, "a checked write gets through", func() bool {
				err = c.WriteChecked(t.Context(), command)
				_, failed := errors.AsType[*core.Error](err)
				return !failed
			})
			return err
		}
		const undefined = `the instrument reports error -113, "Undefined header"`
		for round := range 2 {
			_, err := c.Query(t.Context(), "UNKNOWN?")
			require.ErrorIs(t, err, core.ErrNoReply)
			if round > 0 || d.Options().Knows([]byte(testdevice.Identify)) {
				// No fence goes unanswered, so the query's own error is not dropped.
				require.EqualError(t, check(testdevice.Setting), undefined)
			}
			require.NoError(t, check(testdevice.Setting))
			require.EqualError(t, check("UNKNOWN"), undefined)
		}
	})
}
