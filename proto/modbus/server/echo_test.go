package server

import (
	"encoding/hex"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

// exchanges are the frames of the echo tests, in one framing.
type exchanges struct {
	protocol               proto.Protocol
	write, read, readReply []byte // the reply to the write equals it
}

func eachFraming(t *testing.T, test func(*testing.T, exchanges)) {
	for name, f := range map[string]struct {
		protocol proto.Protocol
		frame    func(uint8, string) []byte
	}{"rtu": {modbus.RTU{}, rtu}, "ascii": {modbus.ASCII{}, ascii}} {
		t.Run(name, func(t *testing.T) {
			test(t, exchanges{f.protocol, f.frame(1, "06 0001 0002"), f.frame(1, "03 0007 0001"), f.frame(1, "03 02 0007")})
		})
	}
}

func onEachLine(t *testing.T, test func(*master, exchanges)) {
	eachFraming(t, func(t *testing.T, x exchanges) {
		onLine(t, Options{Protocol: x.protocol}, func(m *master) { test(m, x) })
	})
}

func (m *master) exchange(request, reply []byte) {
	m.t.Helper()
	m.send(request)
	m.expect(reply)
}

// expectRest checks that the server sends nothing more, and how many requests it served.
func (m *master) expectRest(served int) {
	m.t.Helper()
	require.NoError(m.t, m.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err := m.Read(make([]byte, 1))
	require.ErrorIs(m.t, err, os.ErrDeadlineExceeded)
	require.NoError(m.t, m.SetReadDeadline(time.Now().Add(time.Hour)))
	require.Len(m.t, m.calls, served)
}

// adapters are the ways in which a whole echo may come.
var adapters = map[string]func(m *master, sent []byte){
	"at once":          func(m *master, sent []byte) { m.send(sent) },
	"a byte at a time": func(m *master, sent []byte) { m.trickle(sent) },
	"late": func(m *master, sent []byte) {
		time.Sleep(150 * time.Millisecond)
		m.send(sent)
	},
	"in pieces far apart": func(m *master, sent []byte) {
		m.send(sent[:1])
		time.Sleep(80 * time.Millisecond)
		m.send(sent[1:])
	},
}

func TestAReadShowsThatTheLineEchoes(t *testing.T) {
	for name, echo := range adapters {
		t.Run(name, func(t *testing.T) {
			onEachLine(t, func(m *master, x exchanges) {
				m.exchange(x.read, x.readReply)
				echo(m, x.readReply)
				for range 3 {
					m.exchange(x.write, x.write)
					echo(m, x.write)
				}
				m.expectRest(4)
			})
		})
	}
}

func TestAProbeShowsThatTheLineEchoes(t *testing.T) {
	for name, echo := range adapters {
		t.Run(name, func(t *testing.T) {
			onEachLine(t, func(m *master, x exchanges) {
				m.exchange(x.write, x.write)
				echo(m, x.write)
				m.expect(x.write[:1])
				echo(m, x.write[:1])
				m.expectRest(1)

				m.exchange(x.write, x.write)
				echo(m, x.write)
				m.expectRest(2)
			})
		})
	}
}

func TestAMasterThatKeepsTheLineBusyGetsNoProbe(t *testing.T) {
	onEachLine(t, func(m *master, x exchanges) {
		for range 3 {
			m.exchange(x.write, x.write)
			m.trickle(x.write)
		}
		m.exchange(x.read, x.readReply)
		m.expectRest(4)
	})
}

func TestARepeatedWriteIsServedOnAPlainLine(t *testing.T) {
	// repeat returns how long the writes took, of which a probe is most.
	repeat := func(m *master, x exchanges, pause time.Duration) time.Duration {
		began := time.Now()
		for range 3 {
			m.exchange(x.write, x.write)
			time.Sleep(pause)
		}
		return time.Since(began) - 3*pause
	}
	t.Run("from the start", func(t *testing.T) {
		onEachLine(t, func(m *master, x exchanges) {
			require.Less(m.t, repeat(m, x, 0), 400*time.Millisecond)
			m.expectRest(3)
		})
	})
	t.Run("after a read", func(t *testing.T) {
		onEachLine(t, func(m *master, x exchanges) {
			m.exchange(x.read, x.readReply)
			require.Less(m.t, repeat(m, x, 0), probePause)
			m.expectRest(4)
		})
	})
	t.Run("slowly", func(t *testing.T) {
		onEachLine(t, func(m *master, x exchanges) {
			require.Less(m.t, repeat(m, x, time.Second), probePause)
			m.expectRest(3)
		})
	})
	t.Run("by a master that gives up during the probe", func(t *testing.T) {
		onEachLine(t, func(m *master, x exchanges) {
			m.exchange(x.write, x.write)
			m.exchange(x.write, x.write[:1])
			m.trickle(x.write)
			m.expect(x.write)
			require.Less(m.t, repeat(m, x, 0), probePause)
			m.expectRest(5)
		})
	})
}

// beginsWithItsReply returns a write whose byte count and first data byte are the CRC of
// its reply.
func beginsWithItsReply() (request, reply []byte) {
	for count := 1; ; count++ {
		for address := 200; address < 1000; address++ {
			head := fmt.Sprintf("10 %04x %04x", address, count)
			reply = rtu(1, head)
			crc := reply[len(reply)-2:]
			if int(crc[0]) == 2*count {
				return rtu(1, head+hex.EncodeToString(crc)+strings.Repeat("01", 2*count-1)), reply
			}
		}
	}
}

func TestARequestMayBeginWithTheLastReply(t *testing.T) {
	request, reply := beginsWithItsReply()
	onLine(t, Options{}, func(m *master) {
		for range 3 {
			m.trickle(request)
			m.expect(reply)
		}
	})
}

func TestADamagedEchoCostsNoRequestAndMakesNone(t *testing.T) {
	for name, damage := range map[string]func(sent []byte) []byte{
		"a wrong byte":    func(sent []byte) []byte { return slices.Concat(sent[:3], []byte{'Z'}, sent[4:]) },
		"a lost start":    func(sent []byte) []byte { return sent[1:] },
		"a lost end":      func(sent []byte) []byte { return sent[:len(sent)-1] },
		"nothing right":   func(sent []byte) []byte { return slices.Repeat([]byte{0xFF}, len(sent)) },
		"a glitch before": func(sent []byte) []byte { return slices.Concat([]byte{0}, sent) },
		"a glitch after":  func(sent []byte) []byte { return slices.Concat(sent, []byte{0}) },
	} {
		t.Run(name, func(t *testing.T) {
			for _, pause := range []time.Duration{0, 5 * time.Second} {
				onEachLine(t, func(m *master, x exchanges) {
					m.exchange(x.read, x.readReply)
					m.send(x.readReply)
					for range 3 {
						m.exchange(x.write, x.write)
						m.trickle(damage(x.write))
						time.Sleep(pause)
					}
					m.exchange(x.write, x.write)
					m.send(x.write)
					m.expectRest(5)
				})
			}
		})
	}
}

func TestTheDataOfADamagedEchoIsNotSearched(t *testing.T) {
	onLine(t, Options{}, func(m *master) {
		data := hex.EncodeToString(rtu(0, "06 0007 dead")) + "0000"
		m.exchange(rtu(1, "10 0010 0005 0a"+data), rtu(1, "10 0010 0005"))
		reply := rtu(1, "03 0a"+data)
		m.exchange(rtu(1, "03 0010 0005"), reply)
		reply[2] ^= 0x40
		m.trickle(reply)
		m.expectRest(2)
	})
}

func TestOneLostOrLateEchoStartsNoSeriesOfWrites(t *testing.T) {
	t.Run("lost", func(t *testing.T) {
		onEachLine(t, func(m *master, x exchanges) {
			m.exchange(x.read, x.readReply)
			m.send(x.readReply)
			m.exchange(x.read, x.readReply)
			m.exchange(x.write, x.write)
			m.exchange(x.write, x.write[:1]) // the echo, and then a probe
			m.send(x.write[:1])
			m.expectRest(3)
		})
	})
	t.Run("late, on a line that is known", func(t *testing.T) {
		onEachLine(t, func(m *master, x exchanges) {
			m.exchange(x.read, x.readReply)
			m.send(x.readReply)
			m.exchange(x.write, x.write)
			time.Sleep(time.Second)
			m.send(x.write)
			m.expectRest(2)
		})
	})
	t.Run("late, on a line that is not", func(t *testing.T) {
		onEachLine(t, func(m *master, x exchanges) {
			m.exchange(x.write, x.write)
			time.Sleep(time.Second)
			m.exchange(x.write, x.write) // nothing tells this echo from a repeat
			m.exchange(x.write, x.write[:1])
			m.send(x.write[:1])
			m.expectRest(2)
		})
	})
	t.Run("late, of the probe", func(t *testing.T) {
		onEachLine(t, func(m *master, x exchanges) {
			m.delay = time.Second
			m.exchange(x.write, x.write)
			m.exchange(x.write, x.write[:1])
			time.Sleep(m.delay / 2)
			m.exchange(x.write[:1], x.write[1:])
			m.send(x.write[1:])
			m.expectRest(2)
		})
	})
}

func TestOnASocketAnEchoMustBeDeclared(t *testing.T) {
	socket := func(c net.Conn) net.Conn { return c }
	eachFraming(t, func(t *testing.T, x exchanges) {
		onStream(t, Options{Protocol: x.protocol, Echo: true}, socket, func(m *master) {
			for range 2 {
				m.exchange(x.write, x.write)
				m.trickle(x.write)
			}
			m.expectRest(2)
		})
		onStream(t, Options{Protocol: x.protocol}, socket, func(m *master) {
			m.send(x.write, x.write, x.write)
			m.expect(slices.Repeat(x.write, 3))
			m.expectRest(3)
		})
	})
}
