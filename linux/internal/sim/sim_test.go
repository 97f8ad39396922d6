package sim_test

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/linux/internal/sim"
)

var (
	oneSeed  = flag.Uint64("seed", 0, "run only this seed, and print its transcript")
	seeds    = flag.Uint64("seeds", 3000, "run at least this many seeds")
	commands = flag.Uint64("commands", 0, "run seeds until this many commands have been queued")
	seek     = flag.String("seek", "", "pass over the violations that lack this text")
)

// run fails with the end of the transcript, and the command that replays it.
func run(t *testing.T, seed uint64, transcript io.Writer) sim.Result {
	t.Helper()
	defer func() {
		if cause := recover(); cause != nil {
			panic(fmt.Sprintf("seed %d: %v", seed, cause))
		}
	}()
	result, err := sim.Run(seed, transcript)
	if err != nil && strings.Contains(err.Error(), *seek) {
		lines := strings.SplitAfter(transcriptOf(seed), "\n")
		t.Fatalf("seed %d: %v\n%sreplay: go test ./linux/internal/sim -run Seeds -v -seed %[1]d",
			seed, err, strings.Join(lines[max(len(lines)-30, 0):], ""))
	}
	return result
}

func transcriptOf(seed uint64) string {
	var b bytes.Buffer
	_, _ = sim.Run(seed, &b) // a violation is its last line
	return b.String()
}

func TestSeeds(t *testing.T) {
	if *oneSeed != 0 {
		run(t, *oneSeed, os.Stdout)
		return
	}
	var total sim.Result
	var seed uint64
	books := &total.Ledger
	for seed < *seeds || books.Queued < *commands {
		seed++
		result := run(t, seed, nil)
		total.Add(&result)
	}
	t.Logf("%d seeds, %v of virtual time: %+v, %+v", seed, total.Elapsed.Round(time.Second), books.Books, books.Strays)
	t.Logf("%d fences, %d late replies caught, %d doubtful, %d times forgiven, %d wrong where no fence works",
		total.Fences, total.Caught, total.Doubtful, total.Forgiven, total.Wrong)
	require.NotContains(t, []uint64{
		books.Rejected, books.Completed, books.TimedOut, books.Cancelled, books.Failed,
		books.Late, books.Duplicate, books.Stale, books.Unknown,
		total.Fences, total.Caught, total.Doubtful, total.Forgiven, total.Wrong,
	}, uint64(0), "the storms never brought about one of the outcomes")
}

func TestASeedReplaysExactly(t *testing.T) {
	previous := ""
	for seed := range uint64(20) {
		transcript := transcriptOf(seed)
		require.Equal(t, transcript, transcriptOf(seed), "seed %d", seed)
		require.NotEqual(t, previous, transcript)
		previous = transcript

		quiet, loud := run(t, seed, nil), run(t, seed, io.Discard)
		require.Equal(t, quiet, loud, "a transcript changes seed %d", seed)
	}
}

// The transcripts have every event, every byte written and read, and the status now and then.
func TestShortPathChangesNothing(t *testing.T) {
	for seed := range *seeds / 3 {
		var general bytes.Buffer
		_, _ = sim.RunWithoutShortPath(seed, &general) // a violation is its last line
		if short := transcriptOf(seed); short != general.String() {
			require.Equal(t, strings.Split(general.String(), "\n"), strings.Split(short, "\n"), "the short path changes seed %d", seed)
		}
	}
}
