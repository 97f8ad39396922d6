//go:build linux

package site

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"math"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/gateway"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/proto/modbus/server"
)

func TestMain(m *testing.M) {
	notes, err := os.MkdirTemp("", "notes")
	if err == nil {
		err = os.Setenv("XDG_RUNTIME_DIR", notes)
	}
	if err != nil {
		log.Fatal(err)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(code int) {
		os.RemoveAll(notes)
		os.Exit(code)
	}))
}

// recorder is an output that remembers which devices it has heard of.
type recorder struct {
	heard sync.Map
	runs  atomic.Int32
}

func (r *recorder) Run(ctx context.Context, s *View) error {
	r.runs.Add(1)
	for devices := range s.Changes(ctx) {
		for _, d := range devices {
			r.heard.Store(d, fmt.Sprint(valuesOf(d), d.Err()))
		}
	}
	return nil
}

func valuesOf(d *Device) (values []string) {
	for _, r := range d.Readings(nil) {
		values = append(values, r.Value.String())
	}
	return values
}

type outputFunc func(context.Context, *View) error

func (f *outputFunc) Run(ctx context.Context, s *View) error { return (*f)(ctx, s) }

type discoverFunc func(context.Context, *linux.Device, *poll.Config) error

func (f *discoverFunc) Discover(ctx context.Context, link *linux.Device, c *poll.Config, _ *slog.Logger) error {
	return (*f)(ctx, link, c)
}

// greeter is a server that says hello to each client.
type greeter struct{ address string }

func (g greeter) Listen() (string, string) { return "hello", g.address }

func (greeter) Run(ctx context.Context, s *View) error {
	defer context.AfterFunc(ctx, func() { s.Listener().Close() })()
	for {
		conn, err := s.Listener().Accept()
		if err != nil {
			return ctx.Err()
		}
		fmt.Fprint(conn, "hello")
		conn.Close()
	}
}

// counting is a source whose value rises with each read.
type counting struct{ reads int64 }

func (*counting) Points() []points.Point { return []points.Point{{Name: "reads"}, {Name: "other"}} }

func (c *counting) Read(_ context.Context, _ []int, to *poll.Sink) error {
	c.reads++
	to.Put(0, points.IntValue(c.reads))
	return nil
}

// rig is a site, and a configuration with two links that each have a device and a gateway.
type rig struct {
	*Site
	t      *testing.T
	config Config
	peers  []*loopback.Device
	output recorder
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	m, err := points.NewMap([]points.Point{{Name: "seven", Address: modbus.Address{Table: modbus.Holding, Offset: 7}}})
	require.NoError(t, err)
	r := &rig{t: t}
	r.config.Outputs = []Output{&r.output}
	for _, name := range []string{"a", "b"} {
		peer := testrig.Serve(t, loopback.Options{Protocol: modbus.TCP{}})
		r.peers = append(r.peers, peer)
		c := &r.config
		c.Links = append(c.Links, LinkConfig{Name: name, Address: peer.Address(), Options: linux.Options{Protocol: modbus.TCP{}, ReplyTimeout: testrig.Patience}})
		c.Devices = append(c.Devices, DeviceConfig{Name: name, Link: name, Poll: poll.Config{Unit: 1, Map: m, Every: 10 * time.Millisecond}})
		c.Gateways = append(c.Gateways, GatewayConfig{Link: name, Listen: "127.0.0.1:0"})
	}
	r.Site, err = Start(t.Context(), Config{}, linux.LoopOptions{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, r.Close()) })
	return r
}

func (r *rig) apply() *State {
	r.t.Helper()
	require.NoError(r.t, r.Apply(r.t.Context(), r.config))
	return r.State()
}

// awaitHeard waits until the output has heard of a device's values, or of its error.
func (r *rig) awaitHeard(d *Device, part string) {
	r.t.Helper()
	testrig.Until(r.t, "the output hears "+part, func() bool {
		heard, _ := r.output.heard.Load(d)
		return strings.Contains(fmt.Sprint(heard), part)
	})
}

// kept says, for the links, the devices and the gateways in turn, which are the same.
func kept(before, after *State) (same []bool) {
	for _, l := range before.Links {
		same = append(same, slices.Contains(after.Links, l))
	}
	for _, d := range before.Devices {
		same = append(same, slices.Contains(after.Devices, d))
	}
	for _, g := range before.Gateways {
		same = append(same, slices.Contains(after.Gateways, g))
	}
	return same
}

func TestApplyReplacesOnlyWhatChangedAndItsUsers(t *testing.T) {
	r := newRig(t)
	r.config.Devices[1].Poll.Limits = &points.Limits{MaxRead: 8}
	r.config.Gateways[0].Units = map[uint8]uint8{255: 1}
	first := r.apply()
	r.config.Devices[1].Poll.Limits = &points.Limits{MaxRead: 8}
	r.config.Gateways[0].Units = map[uint8]uint8{255: 1}
	r.config.Devices[0].Poll.Retries = 1
	r.config.Gateways[1].Units = map[uint8]uint8{255: 2}
	second := r.apply()
	require.Equal(t, []bool{true, true, false, true, true, false}, kept(first, second))
	require.ErrorIs(t, first.Devices[0].Readings(nil)[0].Err, core.ErrClosed)
	r.awaitHeard(second.Devices[0], "[7]")

	r.config.Links[1].Options.Protocol = modbus.TCP{Lenient: true}
	third := r.apply()
	require.Equal(t, []bool{true, false, true, false, true, false}, kept(second, third))
	require.ErrorIs(t, second.Links[1].Device.WaitReady(t.Context()), core.ErrClosed)
	r.awaitHeard(third.Devices[1], "[7]")
	require.EqualValues(t, 1, r.output.runs.Load())
}

func TestWhatCountsAsTheSameSetting(t *testing.T) {
	source := &counting{}
	of := func(c poll.Config, writable ...string) reflect.Value {
		return reflect.ValueOf(DeviceConfig{Poll: c, Writable: writable})
	}
	assert.True(t, same(of(poll.Config{Source: source}, "a"), of(poll.Config{Source: source}, "a")))
	inUse := reflect.ValueOf([]float64{math.NaN()})
	assert.True(t, same(inUse, inUse), "a source's own slice is not read")
	only := poll.Config{Only: func(*points.Point) bool { return true }}
	for name, pair := range map[string][2]reflect.Value{
		"an equal source": {of(poll.Config{Source: source}), of(poll.Config{Source: &counting{}})},
		"no source":       {of(poll.Config{Source: source}), of(poll.Config{})},
		"a function":      {of(only), of(only)},
		"an item":         {of(poll.Config{}, "a"), of(poll.Config{}, "b")},
		"a longer list":   {of(poll.Config{}, "a"), of(poll.Config{}, "a", "b")},
		"limits":          {of(poll.Config{Limits: &points.Limits{}}), of(poll.Config{})},
		"a key":           {reflect.ValueOf(map[uint8]uint8{1: 0}), reflect.ValueOf(map[uint8]uint8{2: 0})},
		"no roles":        {reflect.ValueOf(gateway.Options{WriteRoles: []string{}}), reflect.ValueOf(gateway.Options{})},
	} {
		assert.False(t, same(pair[0], pair[1]), name)
		assert.False(t, same(pair[1], pair[0]), name)
	}
}

func TestALinkIsSuitedToItsUsersUnlessItSaysOtherwise(t *testing.T) {
	c := Config{
		Devices:  []DeviceConfig{{Link: "bus", Poll: poll.Config{Retries: 1}}, {Link: "other", Poll: poll.Config{Retries: 9}}},
		Gateways: []GatewayConfig{{Link: "bus", Options: gateway.Options{Retries: 2, Clients: server.Options{MaxClients: 8}}}},
	}
	link := LinkConfig{Name: "bus", Options: linux.Options{Window: 4, DeadAfter: 4}}
	require.Equal(t, linux.Options{Name: "bus", Window: 4, Quota: spareQuota + 4 + 8, DeadAfter: 4, ReopenAfter: 15, MaxBackoff: 500 * time.Millisecond},
		link.options(c.demands()["bus"]))
	link.StrictSetup = true
	require.Error(t, link.options(demand{}).CheckSetup(0, nil, modbus.IllegalFunction))
}

func TestAPortThatIsTakenDisturbsNothing(t *testing.T) {
	r := newRig(t)
	first := r.apply()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer taken.Close()
	for _, bad := range []Config{
		{Links: r.config.Links[:1], Gateways: []GatewayConfig{{Link: "a", Listen: taken.Addr().String()}}},
		{Outputs: []Output{greeter{taken.Addr().String()}}},
	} {
		var port *PortError
		require.ErrorAs(t, r.Apply(t.Context(), bad), &port)
		require.Equal(t, taken.Addr().String(), port.Listen)
		require.ErrorIs(t, r.State().ReloadErr, syscall.EADDRINUSE)
		require.NotContains(t, kept(first, r.State()), false)
	}
	require.NoError(t, r.apply().ReloadErr)
}

func TestAChangeThatFailsIsTakenBackBeforeAnOutputSeesIt(t *testing.T) {
	r := newRig(t)
	first := r.apply()
	unseen := &recorder{}
	bad := Config{Links: []LinkConfig{r.config.Links[0], {Name: "c", Address: "no address"}}, Devices: r.config.Devices[:1], Outputs: []Output{unseen}}
	require.ErrorContains(t, r.Apply(t.Context(), bad), `link "c"`)

	back := r.State()
	require.Equal(t, []bool{true, false, true, false, false, false}, kept(first, back))
	require.Len(t, back.Gateways, 2)
	require.Equal(t, first.Loaded, back.Loaded)
	r.awaitHeard(back.Devices[1], "[7]")
	require.Equal(t, []int32{1, 0}, []int32{r.output.runs.Load(), unseen.runs.Load()})
}

func TestPartsThatDoNotFitAreRefused(t *testing.T) {
	_, err := Start(t.Context(), Config{
		Links:    []LinkConfig{{Name: "a"}, {Name: "a"}},
		Devices:  []DeviceConfig{{Name: "x", Link: "b"}, {Name: "x", Link: "a"}, {Name: "y"}},
		Gateways: []GatewayConfig{{Link: "c"}},
		Outputs:  []Output{nil},
	}, linux.LoopOptions{})
	require.ErrorIs(t, err, core.ErrInvalid)
	require.EqualError(t, err, `invalid argument: link "a" needs a name of its own
device "x": there is no link "b"
device "x" needs a name of its own
device "y": there is no link ""
a gateway: there is no link "c"
an output is nil`)
}

func TestAPortPassesFromAGatewayToAServer(t *testing.T) {
	r := newRig(t)
	r.config.Gateways[0].Listen = fmt.Sprintf("127.%d.%d.1:15020", 1+rand.IntN(250), rand.IntN(250)) // which no other test has
	address := r.apply().Gateways[0].Listen
	r.config.Gateways = nil
	r.config.Outputs = []Output{greeter{address}}
	r.apply()
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer conn.Close()
	greeting, err := io.ReadAll(conn)
	require.NoError(t, err)
	require.Equal(t, "hello", string(greeting))
}

func TestAnOutputThatIsStuckDelaysNoPollAndNoOtherOutput(t *testing.T) {
	r := newRig(t)
	release, woke := make(chan struct{}), make(chan []*Device, 1)
	stuck := outputFunc(func(ctx context.Context, s *View) error {
		turns := 0
		for devices := range s.Changes(ctx) {
			turns++
			if turns == 2 {
				woke <- devices
			}
			<-release
		}
		return nil
	})
	r.config = Config{
		Devices: []DeviceConfig{{Name: "own", Only: []string{"r*"}, Poll: poll.Config{Source: &counting{}, Every: time.Millisecond}}},
		Outputs: []Output{&stuck, &r.output},
	}
	d := r.apply().Devices[0]
	testrig.Until(t, "the other output hears of the hundredth read", func() bool {
		heard, _ := r.output.heard.Load(d)
		return len(fmt.Sprint(heard)) >= len("[100] <nil>")
	})
	require.Len(t, d.Readings(nil), 1)
	close(release)
	require.Equal(t, []*Device{d}, testrig.Next(t, woke))
}

func TestAnOutputThatFailsIsShownAndRunAgainAtAReload(t *testing.T) {
	r := newRig(t)
	var runs atomic.Int32
	failing := outputFunc(func(ctx context.Context, _ *View) error {
		if runs.Add(1) == 1 {
			return io.ErrShortWrite
		}
		<-ctx.Done()
		return ctx.Err()
	})
	r.config.Outputs = []Output{&failing}
	state := r.apply()
	testrig.Until(t, "it is shown", func() bool { return len(state.Conditions()) == 1 })
	require.ErrorIs(t, state.Conditions()[0].Err, io.ErrShortWrite)
	state = r.apply()
	require.NoError(t, r.Close())
	require.EqualValues(t, 2, runs.Load())
	require.Empty(t, state.Conditions())
	require.ErrorIs(t, r.Apply(t.Context(), r.config), core.ErrClosed)
}

func TestAnOutputCanStillWriteWhenTheSiteStops(t *testing.T) {
	r := newRig(t)
	m, err := points.NewMap([]points.Point{{Name: "limit", Address: modbus.Address{Table: modbus.Holding}, Access: points.ReadWrite}})
	require.NoError(t, err)
	r.config.Devices[0].Poll.Map, r.config.Devices[0].Writable = m, []string{"limit"}
	var last poll.Result
	safe := outputFunc(func(ctx context.Context, s *View) (err error) {
		<-ctx.Done()
		last, err = s.State().Devices[0].Write(context.WithoutCancel(ctx), "limit", "42")
		return err
	})
	r.config.Outputs = append(r.config.Outputs, &safe)
	r.awaitHeard(r.apply().Devices[0], "[0]")
	require.NoError(t, r.Close())
	require.Equal(t, poll.Result{Outcome: poll.WriteVerified, Value: points.IntValue(42)}, last)
}

func TestDiscoveryKeepsTryingAndSaysWhy(t *testing.T) {
	r := newRig(t)
	r.peers[0].Vanish()
	var attempts atomic.Int32
	found, seen := r.config.Devices[0].Poll.Map, make(chan struct{})
	r.config.Devices[0].Poll.Map = nil
	r.config.Devices[0].Discover = new(discoverFunc(func(ctx context.Context, link *linux.Device, c *poll.Config) error {
		if err := link.WaitReady(ctx); err != nil {
			return err
		}
		if attempts.Add(1) == 1 {
			return errors.New("no marker")
		}
		select {
		case <-seen:
		case <-ctx.Done():
		}
		c.Map = found
		return nil
	}))
	d := r.apply().Devices[0]
	r.awaitHeard(d, core.ErrLinkDown.Error())
	require.NoError(t, r.peers[0].Return())
	r.awaitHeard(d, "no marker")
	close(seen)
	r.awaitHeard(d, "[7] <nil>")
}

func TestRemovingADeviceEndsItsDiscovery(t *testing.T) {
	r := newRig(t)
	began := make(chan context.Context, 1)
	r.config.Devices[0].Discover = new(discoverFunc(func(ctx context.Context, _ *linux.Device, _ *poll.Config) error {
		began <- ctx
		<-ctx.Done()
		return ctx.Err()
	}))
	r.apply()
	ctx := testrig.Next(t, began)
	r.config.Devices = r.config.Devices[1:]
	require.Len(t, r.apply().Devices, 1)
	require.Error(t, ctx.Err())
}

func TestAWriteThatWaitsForItsLinkEndsWithItsDevice(t *testing.T) {
	r := newRig(t)
	peer, err := net.Listen("tcp", "127.0.0.1:0") // which never answers
	require.NoError(t, err)
	defer peer.Close()
	m, err := points.NewMap([]points.Point{{Name: "limit", Address: modbus.Address{Table: modbus.Holding}, Access: points.ReadWrite}})
	require.NoError(t, err)
	link, device := &r.config.Links[0], &r.config.Devices[0]
	link.Address, link.Options.Window, link.Options.ReplyTimeout = peer.Addr().String(), 1, time.Hour
	device.Poll.Map, device.Writable = m, []string{"limit"}
	d := r.apply().Devices[0]
	conn, err := peer.Accept()
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Read(make([]byte, 1)) // of a poll, which now fills the window
	require.NoError(t, err)
	testrig.Until(t, "the link is up", d.Link.Device.Up)

	ended := make(chan poll.Outcome, 1)
	go func() {
		result, err := d.Write(t.Context(), "limit", "1")
		assert.ErrorIs(t, err, errStopped)
		ended <- result.Outcome
	}()
	testrig.Until(t, "the write waits behind the poll", func() bool { return d.Link.Device.Snapshot().Live == 2 })
	device.Writable = nil
	require.Same(t, d.Link, r.apply().Links[0])
	require.Equal(t, poll.WriteNotSent, testrig.Next(t, ended))
}

func TestASiteRunsOnVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		meter := testrig.Serve(t, loopback.Options{Protocol: modbus.RTU{}, Link: loopback.PTY})
		m, err := points.NewMap([]points.Point{{Name: "seven", Address: modbus.Address{Table: modbus.Holding, Offset: 7}}})
		require.NoError(t, err)
		s, err := Start(t.Context(), Config{
			Links:   []LinkConfig{{Name: "bus", Address: meter.Address(), Options: linux.Options{Protocol: modbus.RTU{}}}},
			Devices: []DeviceConfig{{Name: "grid", Link: "bus", Poll: poll.Config{Unit: 1, Map: m, Every: time.Minute}}},
			Outputs: []Output{&recorder{}},
		}, linux.LoopOptions{})
		require.NoError(t, err)
		time.Sleep(time.Hour + time.Second)
		d := s.State().Devices[0]
		require.EqualValues(t, 61, d.Status().Cycles)
		reading := d.Readings(nil)[0]
		require.Equal(t, "grid 7", fmt.Sprint(reading.Device, " ", reading.Value))
		require.NoError(t, s.Close())
	})
}

// listing is a source that takes until a release to list its points.
type listing struct {
	counting
	asked   chan struct{}
	release chan struct{}
}

func (l *listing) Points() []points.Point {
	l.asked <- struct{}{}
	<-l.release
	return l.counting.Points()
}

func TestASourceThatIsSlowToListItsPointsHoldsUpNoOtherDevice(t *testing.T) {
	r := newRig(t)
	slow := &listing{asked: make(chan struct{}, 8), release: make(chan struct{})}
	defer close(slow.release)
	r.config.Devices[0].Discover = new(discoverFunc(func(_ context.Context, _ *linux.Device, c *poll.Config) error {
		*c = poll.Config{Source: slow}
		return nil
	}))
	other := r.apply().Devices[1]
	testrig.Next(t, slow.asked)
	r.awaitHeard(other, "[7]")
	require.NoError(t, r.peers[1].Holding(1).Set(7, 8))
	r.awaitHeard(other, "[8]")
}

// finding is a source that has no points until its first read.
type finding struct {
	counting
	found bool
}

func (f *finding) Points() []points.Point {
	if !f.found {
		return nil
	}
	return f.counting.Points()
}

func (f *finding) Read(ctx context.Context, due []int, to *poll.Sink) error {
	if f.found {
		return f.counting.Read(ctx, due, to)
	}
	f.found = true
	to.PointsChanged()
	return nil
}

func TestOnlyChoosesAmongPointsThatASourceFindsLater(t *testing.T) {
	r := newRig(t)
	r.config.Devices = []DeviceConfig{{Name: "own", Only: []string{"r*"}, Poll: poll.Config{Source: &finding{}, Every: time.Hour}}}
	r.awaitHeard(r.apply().Devices[0], "[1]")
}

// hooked is a server that never equals itself, since it holds a function.
type hooked struct {
	greeter
	run outputFunc
}

func (h hooked) Run(ctx context.Context, s *View) error { return h.run(ctx, s) }

func TestAServerThatHoldsAFunctionRunsAndLosesItsPortWhenItFails(t *testing.T) {
	r := newRig(t)
	ports := make(chan net.Listener, 1)
	r.config.Outputs = []Output{hooked{greeter{"0"}, func(_ context.Context, s *View) error {
		ports <- s.Listener()
		return io.ErrShortWrite
	}}}
	state := r.apply()
	require.Len(t, state.outputs, 1)
	port := testrig.Next(t, ports).(*net.TCPListener)
	testrig.Until(t, "it is shown", func() bool { return len(state.Conditions()) == 1 })
	require.ErrorIs(t, port.SetDeadline(time.Time{}), net.ErrClosed)
}

// faulty is a source that takes a minute to give a list which is refused.
type faulty struct{ counting }

func (*faulty) Points() []points.Point {
	time.Sleep(time.Minute)
	return []points.Point{{}}
}

func TestNoOutputHearsOfADeviceThatIsTakenBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		output := &recorder{}
		c := Config{Outputs: []Output{output}}
		s, err := Start(t.Context(), c, linux.LoopOptions{})
		require.NoError(t, err)
		synctest.Wait()
		c.Devices = []DeviceConfig{{Name: "good", Poll: poll.Config{Source: &counting{}}}, {Name: "bad", Poll: poll.Config{Source: &faulty{}}}}
		require.ErrorIs(t, s.Apply(t.Context(), c), core.ErrInvalid)
		require.NoError(t, s.Close())
		for d := range output.heard.Range {
			t.Errorf("it heard of %q", d.(*Device).Name)
		}
	})
}

func TestAListThatIsChangedInPlaceCountsAsChanged(t *testing.T) {
	r := newRig(t)
	d, g := &r.config.Devices[0], &r.config.Gateways[0]
	d.Writable, d.Only = []string{"a"}, []string{"s*"}
	g.Units, g.Options.WriteRoles = map[uint8]uint8{2: 1}, []string{"a"}
	g.Options.Clients = server.Options{Units: []uint8{1}, Allow: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}
	d.Poll.Limits = &points.Limits{}
	for i, change := range []func(){
		func() { d.Writable[0] = "b" },
		func() { d.Only[0] = "*" },
		func() { d.Poll.Limits.MaxRead = 1 },
		func() { g.Units[2] = 3 },
		func() { g.Options.WriteRoles[0] = "b" },
		func() { g.Options.Clients.Units[0] = 2 },
		func() { g.Options.Clients.Allow[0] = netip.MustParsePrefix("127.0.0.1/32") },
	} {
		before := r.apply()
		change()
		assert.Contains(t, kept(before, r.apply()), false, i)
	}
}

func TestANameInWritableThatCannotBeWrittenIsLogged(t *testing.T) {
	var logged bytes.Buffer
	device := DeviceConfig{Name: "own", Poll: poll.Config{Source: &counting{}}, Writable: []string{"raeds"}}
	s, err := Start(t.Context(), Config{Devices: []DeviceConfig{device}}, linux.LoopOptions{Logger: slog.New(slog.NewTextHandler(&logged, nil))})
	require.NoError(t, err)
	require.NoError(t, s.Close())
	require.Regexp(t, "cannot be written.*device=own.*raeds", logged.String())
}
