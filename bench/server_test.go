//go:build linux

package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	peer "github.com/simonvetter/modbus"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/proto/modbus/server"
)

// requestsInTurn is how many a server answers before the next has its turn.
const requestsInTurn = 1024

// contender is a server in a process of its own, with the driver as its clients.
type contender struct {
	name    string
	pid     int
	clients []*linux.Device
	depth   int
	seconds []float64 // for each turn
}

// BenchmarkServer has the servers take short turns, so that whatever else the machine
// does falls on all alike. An iteration is one turn of each. The figures are medians
// over the turns, but for the server's own CPU time, which is a mean.
func BenchmarkServer(b *testing.B) {
	libmodbus := compile(b, "testdata/libmodbus_server.c")
	for _, s := range []shape{{1, 1}, {16, 1}, {256, 1}, {1, 16}} {
		b.Run(fmt.Sprintf("shape=%dx%d", s.devices, s.depth), func(b *testing.B) {
			all := []*contender{
				newContender(b, "devsdk", inRole("devsdk"), s),
				newContender(b, "simonvetter", inRole("simonvetter"), s),
				newContender(b, "libmodbus", exec.Command(libmodbus), s),
			}
			for round := 0; b.Loop(); round++ {
				for i := range all {
					all[(round+i)%len(all)].takeTurn(b)
				}
			}
			for _, c := range all {
				b.ReportMetric(requestsInTurn/median(c.seconds), c.name+"-reqs/s")
				b.ReportMetric(microseconds(c.cpuTime(b))/float64(b.N*requestsInTurn), c.name+"-cpu-us")
			}
			for _, c := range all[1:] {
				ratios := slices.Clone(c.seconds)
				for turn, ours := range all[0].seconds {
					ratios[turn] /= ours
				}
				b.ReportMetric(median(ratios), "x-"+c.name)
			}
		})
	}
}

func newContender(tb testing.TB, name string, cmd *exec.Cmd, s shape) *contender {
	address := startChild(tb, cmd)
	return &contender{name: name, pid: cmd.Process.Pid, clients: openAll(tb, newLoop(tb, linux.Auto), address, s), depth: s.depth}
}

func (c *contender) takeTurn(tb testing.TB) {
	start := time.Now()
	requests := startChain(c.clients, c.depth, requestsInTurn)
	<-requests.done
	c.seconds = append(c.seconds, time.Since(start).Seconds())
	require.NoError(tb, requests.err, c.name)
}

// cpuTime reads the clock that clock_getcpuclockid(3) gives for the process.
func (c *contender) cpuTime(tb testing.TB) time.Duration {
	const schedulerClock = 2
	var t unix.Timespec
	require.NoError(tb, unix.ClockGettime(int32(^c.pid<<3|schedulerClock), &t))
	return time.Duration(t.Nano())
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func TestTheGoServersDoTheWork(t *testing.T) {
	for _, name := range []string{"devsdk", "simonvetter"} {
		c := newContender(t, name, inRole(name), shape{2, 2})
		c.takeTurn(t)
		require.Positive(t, c.cpuTime(t))
	}
}

var served = [registers]uint16{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}

func serveOurs() error {
	store, first := new(server.Store), modbus.Address{Table: modbus.Holding}
	l, listenErr := net.Listen("tcp", "127.0.0.1:0")
	s, err := server.New(store, server.Options{})
	if err = errors.Join(err, listenErr, store.Define(first, registers), store.Set(first, served[:]...)); err != nil {
		return err
	}
	go announceAndWait(l.Addr())
	return s.Serve(context.Background(), l)
}

// peerHandler serves holding registers, with neither a lock nor a copy.
type peerHandler struct{ peer.RequestHandler }

func (peerHandler) HandleHoldingRegisters(r *peer.HoldingRegistersRequest) ([]uint16, error) {
	return served[r.Addr:][:r.Quantity], nil
}

func serveSimonvetter() error {
	l, err := net.Listen("tcp", "127.0.0.1:0") // to find a port, since it does not tell its own
	if err != nil {
		return err
	}
	s, err := peer.NewServer(&peer.ServerConfiguration{URL: "tcp://" + l.Addr().String(), MaxClients: 1024}, peerHandler{})
	if err = errors.Join(err, l.Close()); err != nil {
		return err
	}
	if err = s.Start(); err == nil {
		announceAndWait(l.Addr())
	}
	return err
}

// announceAndWait prints a server's address, and exits when standard input closes.
func announceAndWait(address net.Addr) {
	fmt.Println(address)
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}
