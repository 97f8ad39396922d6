package sim_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/linux/internal/sim"
)

func meterTranscript(seed uint64) string {
	var b bytes.Buffer
	_, _ = sim.RunMeters(seed, &b) // a violation is its last line
	return b.String()
}

func TestMeters(t *testing.T) {
	if *oneSeed != 0 {
		_, err := sim.RunMeters(*oneSeed, os.Stdout)
		require.NoError(t, err)
		return
	}
	var total sim.Result
	for seed := uint64(1); seed <= *seeds/5; seed++ {
		result, err := sim.RunMeters(seed, nil)
		if err != nil && strings.Contains(err.Error(), *seek) {
			lines := strings.SplitAfter(meterTranscript(seed), "\n")
			t.Fatalf("seed %d: %v\n%sreplay: go test ./linux/internal/sim -run TestMeters -v -seed %[1]d",
				seed, err, strings.Join(lines[max(len(lines)-60, 0):], ""))
		}
		total.Add(&result)
	}
	t.Logf("%d readouts, %d timeouts, %d fences, %d late replies caught, %d doubtful, %d times forgiven",
		total.Readouts, total.Ledger.TimedOut, total.Fences, total.Caught, total.Doubtful, total.Forgiven)
	require.NotContains(t, []uint64{total.Readouts, total.Ledger.TimedOut, total.Fences, total.Caught, total.Doubtful}, uint64(0))
	require.Equal(t, meterTranscript(1), meterTranscript(1), "a seed replays exactly")
}
