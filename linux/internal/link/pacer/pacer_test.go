package pacer

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheLatestPauseIsKept(t *testing.T) {
	p := New(Config{IdleGap: 4, CommandGap: 10, Turnaround: 100})
	p.ExchangeEnded(true, 0)
	p.Heard(50)
	require.EqualValues(t, 100, p.NotBefore())
	p.Heard(99)
	require.EqualValues(t, 103, p.NotBefore())
}
