//go:build linux && interop

package cli

import (
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/testcert"
)

// dissected returns what tshark, told nothing, makes of each packet in a capture.
func dissected(t *testing.T, file string, fields ...string) []string {
	args := []string{"-n", "-r", file, "-T", "fields", "-E", "separator=|"}
	for _, field := range fields {
		args = append(args, "-e", field)
	}
	out, err := exec.CommandContext(t.Context(), "tshark", args...).Output()
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

var modbusFields = []string{"mbtcp.unit_id", "modbus.func_code", "modbus.reference_num", "modbus.regnum16", "modbus.regval_uint16", "_ws.malformed"}

// capturedRead is a command that reads two registers, and its file. Their addresses and
// values have the byte ff, which telnet escapes.
func capturedRead(t *testing.T, address, protocol string) (args []string, file string) {
	file = filepath.Join(scratch(t), "client.pcapng")
	return []string{"read", address, "holding:255:2", "--unit", "7", "--proto", protocol, "--timeout", "30s", "--capture", file}, file
}

// What tshark names in that read, and in a packet that is not Modbus.
const (
	namedRequest = "7|3|255|||"
	namedReply   = "7|3||255,256|255,256|"
	namedNothing = "|||||"
)

func TestTsharkReadsACaptureOfEachLink(t *testing.T) {
	t.Parallel()
	run := func(protocol, link string, test func(t *testing.T)) {
		t.Run(protocol+" on "+link, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
	requireRead := func(t *testing.T, address, protocol string) {
		args, file := capturedRead(t, address, protocol)
		onceListening(t, args...)
		require.Equal(t, []string{namedRequest, namedReply}, dissected(t, file, modbusFields...))
	}
	for _, c := range [][2]string{
		{"modbus-tcp", "tcp"}, {"modbus-tcp", "unix"}, {"modbus-tcp", "udp"},
		{"modbus-rtu", "pty"}, {"modbus-rtu", "tcp"}, {"modbus-rtu", "udp"}, {"modbus-ascii", "pty"},
	} {
		run(c[0], c[1], func(t *testing.T) {
			file := filepath.Join(scratch(t), "sim.pcapng")
			address, device := sim(t, "--proto", c[0], "--link", c[1], "--capture", file)
			requireRead(t, address, c[0])
			device.interrupt().exits(0)
			require.Contains(t, dissected(t, file, modbusFields...), namedReply)
		})
	}
	run("modbus-tcp", "tls", func(t *testing.T) {
		device, _ := sim(t, "--proto", "modbus-tcp", "unix://"+scratch(t)+"/device")
		ca := testcert.NewCA(t, "site")
		requireRead(t, behindTLS(t, ca.Server(t), device)+ca.Keys(ca.Issue(t)), "modbus-tcp")
	})
	for _, scheme := range []string{"telnet", "rfc2217"} {
		run("modbus-rtu", scheme, func(t *testing.T) {
			requireRead(t, scheme+"://"+behindSer2net(t, "modbus-rtu"), "modbus-rtu")
		})
	}
	run("modbus-tcp", "listen", func(t *testing.T) {
		requireDialInCaptured(t, "modbus-tcp", 12, func(request string) string { return request[:2] + tcp(capturedReply) })
	})
	run("modbus-rtu", "listen", func(t *testing.T) {
		requireDialInCaptured(t, "modbus-rtu", 8, func(string) string { return rtu(capturedReply) })
	})
}

const capturedReply = "07 03 04 00ff 0100"

// requireDialInCaptured checks that a registration is left out, and that a heartbeat
// which runs into the reply is a packet of its own.
func requireDialInCaptured(t *testing.T, protocol string, requestSize int, reply func(request string) string) {
	at := unusedPort(t)
	args, file := capturedRead(t, "listen://"+at+"?id=SN-1&heartbeat=www.usr.cn", protocol)
	p := start(t, binary, args...)
	conn, request := dialAndSend(t, at, "SN-1"), make([]byte, requestSize)
	_, err := io.ReadFull(conn, request)
	require.NoError(t, err)
	_, err = io.WriteString(conn, "www.usr.cn"+reply(string(request)))
	require.NoError(t, err)
	p.exits(0)
	require.Equal(t, []string{namedRequest, namedNothing, namedReply}, dissected(t, file, modbusFields...))
}

func TestTsharkDoesNotJoinACutDatagramToTheNext(t *testing.T) {
	t.Parallel()
	device, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer device.Close()
	require.NoError(t, device.SetDeadline(time.Now().Add(time.Minute)))
	args, file := capturedRead(t, "udp://"+device.LocalAddr().String(), "modbus-tcp")
	p, request := start(t, binary, args...), make([]byte, 12)
	_, client, err := device.ReadFrom(request)
	require.NoError(t, err)
	reply := []byte(string(request[:2]) + tcp(capturedReply))
	for _, datagram := range [][]byte{reply[:9], reply} {
		_, err = device.WriteTo(datagram, client)
		require.NoError(t, err)
	}
	p.exits(0)
	require.Equal(t, []string{namedRequest, namedNothing, namedReply}, dissected(t, file, modbusFields...))
}

func TestTsharkReadsWhatWasSniffed(t *testing.T) {
	t.Parallel()
	file := filepath.Join(scratch(t), "bus.pcapng")
	sniffed(t, "--capture", file)
	packets := dissected(t, file, "modbus.regnum16", "modbus.exception_code", "frame.comment")
	require.Equal(t, "107,108,109||RTU on the wire: 11 03 06 ae 41 56 52 43 40 49 ad", packets[1])
	require.Equal(t, "|2|RTU on the wire: 0a 81 02 b0 53", packets[7])
	require.Equal(t, "||not a valid frame", packets[10])
}
