//go:build linux

package poll_test

import (
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

func TestAReadingMarshalsToTheProductsJSON(t *testing.T) {
	at := time.Date(2027, 1, 2, 3, 4, 5, 6e6, time.FixedZone("", 3600))
	power := &points.Point{Name: `"power"`, Unit: "W"}
	for want, r := range map[string]poll.Reading{
		`{"device":"grid\u000a","time":"2027-01-02T03:04:05.006+01:00","unit":7,"name":"\"power\"","quality":"good","value":0,"units":"W","label":"idle"}`: {
			Device: "grid\n", Unit: 7, Point: power, Time: at, Quality: poll.Good, Value: points.IntValue(0), Label: "idle",
		},
		`{"time":"2027-01-02T03:04:05.006+01:00","unit":1,"name":"\"power\"","quality":"refused","units":"W","error":"no"}`: {
			Unit: 1, Point: power, Time: at, Quality: poll.Refused, Err: errors.New("no"),
		},
		`{"time":"0001-01-01T00:00:00Z","unit":0,"quality":"unreachable"}`: {},
	} {
		got, err := json.Marshal(r)
		require.NoError(t, err)
		require.Equal(t, want, string(got))
	}
}
