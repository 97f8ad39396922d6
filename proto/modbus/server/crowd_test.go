package server

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Nothing here times out, so the good clients are served while the bad ones are still
// stalled, and not because they were dropped.
func TestAThousandClientsOfWhichSomeStallOrSendGarbage(t *testing.T) {
	const good, halfway, deaf, garbage = 795, 100, 5, 100
	for _, pipeline := range []int{0, 16} {
		t.Run(fmt.Sprint("pipeline ", pipeline), func(t *testing.T) {
			s := newSite(t, newStore(t), Options{MaxPipeline: pipeline, WriteTimeout: time.Hour})
			clients := make([]client, good+halfway+deaf+garbage)
			for i := range clients {
				clients[i] = s.dial()
			}
			s.await("all are connected", func(now Snapshot) bool { return now.Clients == 1000 })

			for i, c := range clients[good:][:halfway] {
				c.send(tcp(1, 1, "06 0001 dead")[:i%12])
			}
			var floods sync.WaitGroup
			for _, c := range clients[good+halfway:][:deaf] {
				require.NoError(t, c.tcp().SetReadBuffer(1))
				floods.Go(func() { flood(c) })
			}
			s.await("the floods have begun", func(now Snapshot) bool { return now.Requests >= 100*deaf })

			var polls sync.WaitGroup
			for i, c := range clients[:good] {
				polls.Go(func() { writeAndReadBack(c, 200+i) })
			}
			dice := rand.NewChaCha8([32]byte{})
			for _, c := range clients[len(clients)-garbage:] {
				noise := make([]byte, 300)
				_, _ = dice.Read(noise)
				c.send(noise)
			}
			polls.Wait()

			s.awaitDropped("malformed", garbage)
			require.Equal(t, good+halfway+deaf, s.Snapshot().Clients)
			s.stop()
			floods.Wait()
		})
	}
}

// writeAndReadBack uses a register that no other client does.
func writeAndReadBack(c client, address int) {
	for round := range uint16(3) {
		value := uint16(address)<<2 | round
		write := tcp(round, 1, fmt.Sprintf("06 %04x %04x", address, value))
		want := append(bytes.Clone(write), tcp(value, 1, fmt.Sprintf("03 02 %04x", value))...)
		_, _ = c.Write(append(write, tcp(value, 1, fmt.Sprintf("03 %04x 0001", address))...))
		got := make([]byte, len(want))
		if _, err := io.ReadFull(c, got); !assert.NoError(c.t, err) || !assert.Equal(c.t, want, got) {
			return
		}
	}
}
