//go:build linux

package monitor

import (
	"bufio"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testrig"
)

const maxRequests = 2

// web is a server on which /endless and /short share two turns, and /held waits for release.
type web struct {
	t       *testing.T
	address string
	asked   chan struct{} // gets a value for each request, before it has a turn
	release chan struct{}
}

func newWeb(t *testing.T) *web {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	w := &web{t, l.Addr().String(), make(chan struct{}, 4*maxScrapers), make(chan struct{})}
	limited := LimitRequests(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		for block := make([]byte, 64<<10); r.URL.Path == "/endless"; {
			if _, err := out.Write(block); err != nil {
				return
			}
		}
	}), maxRequests)
	routes := http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		w.asked <- struct{}{}
		switch r.URL.Path {
		case "/healthz":
		case "/held":
			select {
			case <-w.release:
			case <-r.Context().Done():
			}
		default:
			limited.ServeHTTP(out, r)
		}
	})
	served := make(chan error)
	go func() { served <- Serve(t.Context(), l, routes, slog.New(slog.DiscardHandler)) }()
	t.Cleanup(func() { require.NoError(t, <-served) })
	return w
}

// send opens a connection, sends some text, and reads nothing.
func (w *web) send(text string) net.Conn {
	conn, err := net.Dial("tcp", w.address)
	require.NoError(w.t, err)
	w.t.Cleanup(func() { conn.Close() })
	require.NoError(w.t, conn.SetDeadline(time.Now().Add(testrig.Patience)))
	_, err = io.WriteString(conn, text)
	require.NoError(w.t, err)
	return conn
}

// ask returns once the server has the request.
func (w *web) ask(path string) net.Conn {
	conn := w.send("GET " + path + " HTTP/1.1\r\nHost: site\r\n\r\n")
	testrig.Next(w.t, w.asked)
	return conn
}

func (w *web) isAnswered(conn net.Conn) {
	w.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	require.NoError(w.t, err)
	require.NoError(w.t, response.Body.Close())
	require.Equal(w.t, http.StatusOK, response.StatusCode)
}

func TestConnectionsThatDoNothingLockNobodyOut(t *testing.T) {
	for name, occupy := range map[string]func(*web) net.Conn{
		"silent":         func(w *web) net.Conn { return w.send("") },
		"half a request": func(w *web) net.Conn { return w.send("GET /healthz HT") },
		"kept alive": func(w *web) net.Conn {
			conn := w.ask("/healthz")
			w.isAnswered(conn)
			return conn
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWeb(t)
			underWay, first := w.ask("/held"), occupy(w)
			for range 2 * maxScrapers {
				occupy(w)
			}
			w.isAnswered(w.ask("/healthz"))
			close(w.release)
			w.isAnswered(underWay)
			_, err := io.Copy(io.Discard, first)
			require.NotErrorIs(t, err, os.ErrDeadlineExceeded, "the oldest was closed")
		})
	}
}

func TestStalledReadersLockNobodyOut(t *testing.T) {
	for name, readers := range map[string]int{"every turn": maxRequests, "every connection": maxScrapers + 8} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWeb(t)
			for range readers {
				w.ask("/endless")
			}
			w.isAnswered(w.ask("/healthz"))
			w.isAnswered(w.ask("/short"))
		})
	}
}

func TestARequestOverTheLimitWaitsForItsTurnButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leave, answers := make(chan struct{}), make(chan int, 4)
		h := LimitRequests(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-leave }), maxRequests)
		ask := func() {
			go func() {
				w := httptest.NewRecorder()
				h.ServeHTTP(w, httptest.NewRequest("GET", "/", nil))
				answers <- w.Code
			}()
			synctest.Wait()
		}
		start := time.Now()
		ask()
		ask()
		ask()
		require.Equal(t, http.StatusServiceUnavailable, <-answers)
		require.Equal(t, turnWait, time.Since(start))

		ask()
		close(leave)
		for range 3 {
			require.Equal(t, http.StatusOK, <-answers)
		}
	})
}
