package owner_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux/internal/backend"
	"github.com/devsdk/devsdk/linux/internal/link"
	"github.com/devsdk/devsdk/linux/internal/owner"
	"github.com/devsdk/devsdk/proto/modbus"
)

// A follow-up holds a place of the ingress for a moment. A caller of Do who has found the
// ingress full then waits for Published, and would otherwise wait for the follow-up's reply.
func TestPublishedFollowsAnAcceptedFollowUp(t *testing.T) {
	w := &world{t: t, now: 1, replyAt: core.Never, delay: time.Millisecond}
	w.loop = owner.NewLoop(w)
	rules, err := link.NewRules(link.Config{Protocol: modbus.TCP{}, Ingress: 1, History: 1, ReplyTimeout: time.Second})
	require.NoError(t, err)
	var published uint64
	w.device, err = w.loop.NewDevice(backend.Endpoint{NewPort: func(int) backend.Port { return w }}, rules, link.Memory{}, owner.Hooks{
		Published: func() { published = w.device.Status().Ledger.Accepted },
	})
	require.NoError(t, err)
	w.device.Start()
	for w.device.State() != core.StateReady {
		w.loop.Turn()
	}

	next := core.Command{Payload: []byte{6, 0, 0, 0, 1}}
	require.NoError(t, rules.Prepare(&next))
	first := next
	first.Receiver = core.LastOnly(core.ReceiverFunc(func(core.Event) {
		_, err := w.device.SubmitFromCallback(&next, w.now, core.Never)
		require.NoError(t, err)
		w.answered++
	}))
	_, err = w.device.Submit(&first, w.now, core.Never)
	require.NoError(t, err)
	w.run(1)
	require.EqualValues(t, 2, published)
}
