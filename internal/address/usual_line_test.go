package address

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestUsualLineSettingsGiveWayToTypedOnes(t *testing.T) {
	for typed, want := range map[string]string{
		"/dev/ttyUSB0":                       "serial:///dev/ttyUSB0?baud=2400&parity=even",
		"serial:///dev/ttyUSB0?":             "serial:///dev/ttyUSB0?baud=2400&parity=even",
		"/dev/ttyUSB0?Baud_Rate=9600":        "serial:///dev/ttyUSB0?parity=even",
		"/dev/ttyUSB0?stop=2;parity=N":       "serial:///dev/ttyUSB0?baud=2400&stop=2",
		"rfc2217://converter:4001":           "rfc2217://converter:4001?baud=2400&parity=even",
		"rfc2217://converter:4001?speed=300": "rfc2217://converter:4001?baud=300&parity=even",
		"converter:10001":                    "tcp://converter:10001",
	} {
		a, err := Parse(WithLine(typed, []string{"baud=2400", "parity=even"}))
		require.NoError(t, err, typed)
		require.Equal(t, want, a.String(), typed)
	}
}
