//go:build linux && interop

package interop

import (
	"context"
	"crypto/tls"
	"net"
	"os/exec"
	"slices"
	"strings"
	"testing"

	peer "github.com/simonvetter/modbus"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testcert"
	"github.com/devsdk/devsdk/internal/testrig"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
	"github.com/devsdk/devsdk/proto/modbus/server"
)

var framings = map[string]proto.Protocol{"tcp": modbus.TCP{}, "rtu": modbus.RTU{}, "ascii": modbus.ASCII{}}

// ours is our server, with addresses 0 to 199 in each table, of which 100 is read-only.
// Register N starts as N, and of the bits only discrete input 2 is on.
type ours struct {
	store    *server.Store
	port     string // a TCP port on 127.0.0.1, or the path of a serial port
	ca, cert testcert.Cert
}

// startOurs serves on a link that is "socket", "tls" or "serial".
func startOurs(t *testing.T, framing, link string) ours {
	o := ours{store: &server.Store{Identity: server.Identity{Vendor: "Acme", Product: "M-1", Revision: "1.0"}}}
	for table := range modbus.Discrete + 1 {
		require.NoError(t, o.store.Define(modbus.Address{Table: table}, 200))
		require.NoError(t, o.store.DefineReadOnly(modbus.Address{Table: table, Offset: 100}, 1))
	}
	for n := range uint16(200) {
		require.NoError(t, o.store.Set(modbus.Address{Table: modbus.Holding, Offset: n}, n))
		require.NoError(t, o.store.Set(modbus.Address{Table: modbus.Input, Offset: n}, n))
	}
	require.NoError(t, o.store.Set(modbus.Address{Table: modbus.Discrete, Offset: 2}, 1))
	s, err := server.New(o.store, server.Options{Protocol: framings[framing], Units: []uint8{unit}})
	require.NoError(t, err)

	if link == "serial" {
		near, far := nullModem(t)
		port, err := linux.OpenSerial(t.Context(), "serial://"+far+"?baud=115200")
		require.NoError(t, err)
		o.port = near
		runUntilEnd(t, func(ctx context.Context) error { return s.ServeStream(ctx, port) })
		return o
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	_, o.port, _ = strings.Cut(l.Addr().String(), ":")
	if link == "tls" {
		o.ca = testcert.NewCA(t, "site")
		o.cert, l = o.ca.Issue(t), tls.NewListener(l, o.ca.Server(t))
	}
	runUntilEnd(t, func(ctx context.Context) error { return s.Serve(ctx, l) })
	return o
}

func runUntilEnd(t *testing.T, run func(context.Context) error) {
	done := make(chan error, 1)
	go func() { done <- run(t.Context()) }()
	t.Cleanup(func() { require.NoError(t, testrig.Next(t, done)) })
}

// expectWrites checks the store for what every client writes.
func (o ours) expectWrites(t *testing.T) {
	values := make([]uint16, 5)
	require.NoError(t, o.store.Get(modbus.Address{Table: modbus.Holding, Offset: 10}, values))
	require.Equal(t, []uint16{10, 500, 600, 700, 14}, values)
	require.NoError(t, o.store.Get(modbus.Address{Table: modbus.Coil}, values))
	require.Equal(t, []uint16{0, 1, 0, 1, 1}, values)
}

// eachTransport runs a client's test for names such as "rtu on serial".
func eachTransport(t *testing.T, test func(t *testing.T, o ours, framing, link string), names ...string) {
	t.Parallel()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			framing, link, _ := strings.Cut(name, " on ")
			o := startOurs(t, framing, link)
			test(t, o, framing, link)
			o.expectWrites(t)
		})
	}
}

func TestMbpollAgainstOurServer(t *testing.T) {
	eachTransport(t, func(t *testing.T, o ours, framing, _ string) {
		link := map[string][]string{"tcp": {"-p", o.port, "127.0.0.1"}, "rtu": {"-b", "115200", "-P", "none", o.port}}[framing]
		for _, step := range [][2]string{
			{"-t 4 -r 11 500", "Written 1 "},
			{"-t 4 -r 12 600 700", "Written 2 "},
			{"-t 0 -r 1 1", "Written 1 "},
			{"-t 0 -r 3 1 1", "Written 2 "},
			{"-t 4 -r 10 -c 2", "[10]: 10 [11]: 500"},
			{"-t 3 -r 10 -c 2", "[10]: 10 [11]: 11"},
			{"-t 0 -r 2 -c 2", "[2]: 0 [3]: 1"},
			{"-t 1 -r 2 -c 2", "[2]: 1 [3]: 0"},
			{"-t 4 -r 199 -c 2", "Illegal data address"},
			{"-t 4 -r 100 1", "Illegal data address"},
		} {
			args := slices.Concat(strings.Fields("-a 7 -0 -1 -o 10 -m "+framing), link, strings.Fields(step[0]))
			out, err := exec.CommandContext(t.Context(), "mbpoll", args...).CombinedOutput()
			require.Contains(t, strings.Join(strings.Fields(string(out)), " "), step[1], "%s: %v", step[0], err)
		}
	}, "tcp on socket", "rtu on serial")
}

func TestPymodbusAgainstOurServer(t *testing.T) {
	eachTransport(t, func(t *testing.T, o ours, framing, link string) {
		args := []string{"testdata/client.py", framing, o.port}
		if link == "tls" {
			args = append(args, o.ca.File, o.cert.File, o.cert.KeyFile)
		}
		want := "[10, 500, 600, 700, 14]\n[10, 11, 12]\n[0, 1, 0, 1, 1, 0, 0, 0]\n[0, 0, 1, 0, 0, 0, 0, 0]\n[273, 9]\n2\n2\n" +
			"{0: b'Acme', 1: b'M-1', 2: b'1.0'}\n"
		require.Equal(t, want, output(t, "/usr/bin/python3", args...))
	}, "tcp on socket", "tcp on tls", "rtu on socket", "rtu on serial", "ascii on socket", "ascii on serial")
}

func TestSimonvetterAgainstOurServer(t *testing.T) {
	eachTransport(t, func(t *testing.T, o ours, framing, link string) {
		config := &peer.ClientConfiguration{URL: "tcp://127.0.0.1:" + o.port, Speed: 115200, Timeout: testrig.Patience}
		switch {
		case link == "serial":
			config.URL = "rtu://" + o.port
		case link == "tls":
			config.URL, config.TLSClientCert, config.TLSRootCAs = "tcp+tls://127.0.0.1:"+o.port, &o.cert.Certificate, o.ca.Pool()
		case framing == "rtu":
			config.URL = "rtuovertcp://127.0.0.1:" + o.port
		}
		c, err := peer.NewClient(config)
		require.NoError(t, err)
		require.NoError(t, c.Open())
		defer c.Close()
		require.NoError(t, c.SetUnitId(unit))

		require.NoError(t, c.WriteRegister(11, 500))
		require.NoError(t, c.WriteRegisters(12, []uint16{600, 700}))
		require.NoError(t, c.WriteCoil(1, true))
		require.NoError(t, c.WriteCoils(3, []bool{true, true}))
		for table, want := range map[peer.RegType][]uint16{peer.HOLDING_REGISTER: {10, 500}, peer.INPUT_REGISTER: {10, 11}} {
			got, err := c.ReadRegisters(10, 2, table)
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
		coils, err := c.ReadCoils(2, 2)
		require.NoError(t, err)
		inputs, err := c.ReadDiscreteInputs(2, 2)
		require.NoError(t, err)
		require.Equal(t, []bool{false, true, true, false}, append(coils, inputs...))
		_, err = c.ReadRegisters(199, 2, peer.HOLDING_REGISTER)
		require.ErrorIs(t, err, peer.ErrIllegalDataAddress)
		require.ErrorIs(t, c.WriteRegister(100, 1), peer.ErrIllegalDataAddress)
	}, "tcp on socket", "tcp on tls", "rtu on socket", "rtu on serial")
}
