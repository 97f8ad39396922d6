//go:build linux

package monitor

import (
	"fmt"
	"log/slog"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/proto/modbus"
)

// blockingLog holds up whoever logs while it is locked.
type blockingLog struct{ sync.Mutex }

func (l *blockingLog) Write(line []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	return len(line), nil
}

func TestHealthFailsForAStuckOwnerButNotForASlowBus(t *testing.T) {
	testrig.EachBackend(t, func(t *testing.T, b linux.Backend) {
		heard, log := make(chan struct{}, 1), &blockingLog{}
		bus := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}, Handler: func(loopback.Request) loopback.Response {
			heard <- struct{}{}
			return loopback.Response{Silent: true}
		}})
		loop, err := linux.NewLoop(linux.LoopOptions{Backend: b, Logger: slog.New(slog.NewTextHandler(log, nil))})
		require.NoError(t, err)
		defer loop.Close()
		device, err := loop.Open(bus.Address(), linux.Options{Protocol: modbus.TCP{}, ReplyTimeout: time.Hour})
		require.NoError(t, err)
		await := func(want string) {
			testrig.Until(t, "/healthz says "+want, func() bool {
				w := httptest.NewRecorder()
				Health(w, loop, device)
				return fmt.Sprint(w.Code, " ", w.Body) == want+"\n"
			})
		}
		await("200 ok")

		_, err = device.Submit(core.Command{Unit: 1, Payload: []byte{3, 0, 0, 0, 1}})
		require.NoError(t, err)
		testrig.Next(t, heard)
		await("200 ok")

		log.Lock()
		release := sync.OnceFunc(log.Unlock)
		defer release()
		bus.Vanish() // which the owner logs
		await("503 owner stuck")
		release()
		await("503 link down")
	})
}
