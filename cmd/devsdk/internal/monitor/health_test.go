//go:build linux

package monitor

import (
	"fmt"
	"log/slog"
	"net"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/gateway"
	"github.com/devsdk/devsdk/internal/mbwire"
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
		g, err := gateway.Open(gateway.Config{
			Address: bus.Address(), MaxClients: 1, MaxPipeline: 1,
			Device: linux.Options{Protocol: modbus.TCP{}, Backend: b, ReplyTimeout: time.Hour},
			Logger: slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug})),
		})
		require.NoError(t, err)
		clients, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		var running sync.WaitGroup
		running.Go(func() { g.Run(t.Context(), clients) })
		t.Cleanup(func() {
			running.Wait()
			require.NoError(t, g.Close())
		})
		await := func(want string) {
			testrig.Until(t, "/healthz says "+want, func() bool {
				w := httptest.NewRecorder()
				health{g}.ServeHTTP(w, httptest.NewRequest("GET", "/healthz", nil))
				return fmt.Sprint(w.Code, " ", w.Body) == want+"\n"
			})
		}
		await("200 ok")

		client, err := net.Dial("tcp", clients.Addr().String())
		require.NoError(t, err)
		defer client.Close()
		_, err = client.Write(mbwire.AppendMBAP(nil, 1, 1, []byte{3, 0, 0, 0, 1}))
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
