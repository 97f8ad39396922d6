package ledger_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/ledger"
)

func TestAddReachesTheLastBucket(t *testing.T) {
	var slow, total ledger.Ledger
	slow.Latency.Record(time.Hour)
	total.Add(&slow)
	require.Equal(t, slow, total)
}
