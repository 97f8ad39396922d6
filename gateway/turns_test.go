//go:build linux

package gateway

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func hasTurn(w *waiter) bool {
	select {
	case <-w.turn:
		return true
	default:
		return false
	}
}

// The first client has a unit to itself, which must not earn it more turns.
func TestTurnsGoRoundTheClients(t *testing.T) {
	line := &turns{depth: 2}
	var clients []*waiter
	for _, unit := range []uint8{2, 1, 1, 1, 1} {
		clients = append(clients, line.join(unit))
	}
	for step := range 20 {
		first, second := step%len(clients), (step+1)%len(clients)
		for n, w := range clients {
			require.Equal(t, n == first || n == second, hasTurn(w), "client %d at step %d", n, step)
		}
		line.leave(clients[first].unit, true)
		clients[first] = line.join(clients[first].unit)
	}
}

func TestAUnitInDoubtTakesNoRoomAndKeepsItsPlaces(t *testing.T) {
	line := &turns{depth: 2}
	line.join(9)
	line.join(9)
	passedOver, a, b, c := line.join(9), line.join(1), line.join(1), line.join(1)

	line.leave(9, false)
	require.Equal(t, []bool{false, true, true, false}, []bool{hasTurn(passedOver), hasTurn(a), hasTurn(b), hasTurn(c)})
	line.leave(9, true)
	line.leave(1, true)
	require.Equal(t, []bool{true, false}, []bool{hasTurn(passedOver), hasTurn(c)})
}

func TestQuittingGivesBackATurnOrAPlace(t *testing.T) {
	line := &turns{depth: 1}
	a, b, c := line.join(1), line.join(1), line.join(1)
	line.quit(b)
	require.False(t, hasTurn(c))
	line.quit(a)
	require.True(t, hasTurn(c))
}
