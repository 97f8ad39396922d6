package link_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto/modbus"
)

// TestWriteIsNeverAcknowledgedByItsEcho has an adapter that mistreats the echo of the read
// before the first write, and no unit behind it.
func TestWriteIsNeverAcknowledgedByItsEcho(t *testing.T) {
	write := []byte{mbwire.WriteRegister, 0, 1, 0, 7}
	image := string(mbwire.AppendRTU(nil, 1, write))
	for name, c := range map[string]struct {
		back      func(sent []string) string // given all requests so far
		completes bool
	}{
		"lost":    {back: func(s []string) string { return strings.Repeat(s[len(s)-1], min(len(s)-1, 1)) }},
		"damaged": {back: func(s []string) string { return strings.Replace(s[len(s)-1], "\x03", "\x07", 1) }},
		"stalled until the write": {back: func(s []string) string {
			if s[len(s)-1] != image {
				return ""
			}
			return strings.Join(s, "")
		}},
		"no echo, and a unit that answers only writes": {completes: true, back: func(s []string) string {
			return strings.Repeat(image, strings.Count(s[len(s)-1], image))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			config := config(bus)
			config.Protocol = modbus.RTU{}
			b := newBench(t, config)
			var sent []string
			b.note = func(format string, args ...any) {
				if format == "> %s" {
					sent = append(sent, string(args[0].([]byte)))
					b.input = append(b.input, c.back(sent)...)
				}
			}
			var ending core.Kind
			command := core.Command{Unit: 1, Payload: write, Receiver: core.ReceiverFunc(func(e core.Event) { ending = e.Kind })}
			require.NoError(t, b.rules.Prepare(&command))
			_, err := b.device.SubmitIn(0, &command, b.now, core.Never)
			require.NoError(t, err)
			b.runTo(core.Time(1000 * ms))

			require.Greater(t, ending, core.Rejected, "it has ended")
			require.Equal(t, c.completes, ending == core.Completed, "%q", sent)
		})
	}
}
