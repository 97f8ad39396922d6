//go:build linux

package host

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/devsdk/devsdk/internal/address"
	"github.com/devsdk/devsdk/proto"
)

// The commands of RFC 2217. A server answers each with its code plus answerOffset, and
// the value that is then in force.
const (
	setBaud     = 1
	setDataSize = 2
	setParity   = 3
	setStopSize = 4
	setControl  = 5

	answerOffset = 100
)

// The values that have names. Flow control and DTR share a command.
var (
	parityNames = map[uint32]string{1: "none", 2: "odd", 3: "even", 4: "mark", 5: "space"}
	stopNames   = map[uint32]string{1: "1", 2: "2", 3: "1.5"}
	flowNames   = map[uint32]string{1: "off", 2: "xon/xoff", 3: "on"}
	dtrNames    = map[uint32]string{8: "on", 9: "off"}
)

var errNoComPort = errors.New("the server does not speak RFC 2217 on this port; turn that on, or use telnet:// or tcp://")

func newRFC2217(a address.Address, s Settings) kind {
	k := newTCP(a, s)
	k.Medium = proto.Medium{Baud: a.Line.Baud, CharTime: a.Line.CharTime()}
	k.layer = telnetLayer(func(h *handshake, t *telnetSession) error { return setUpLine(h, t, settingsOf(a.Line)) })
	return k
}

func setUpLine(h *handshake, t *telnetSession, settings lineSettings) error {
	t.options.ask(ours, optionComPort)
	if err := h.await(t, math.MaxInt64, func() bool { return t.options.state(ours, optionComPort) != optionAsked }); err != nil {
		return err
	}
	if t.options.state(ours, optionComPort) != optionOn {
		return errNoComPort
	}
	for _, s := range settings {
		h.out = s.appendRequest(h.out)
	}
	t.onSubnegotiation = settings.heard
	if err := h.await(t, math.MaxInt64, func() bool { return settings.awaited() == nil }); err != nil {
		return err
	}
	if s := settings.awaited(); s != nil {
		return fmt.Errorf("the server did not confirm %s=%s", s.key, s.name(s.want))
	}
	return nil
}

// lineSetting is one key of an address, as it is asked of a server.
type lineSetting struct {
	key     string
	command byte
	want    uint32
	names   map[uint32]string // nil for a number
	awaited bool
}

type lineSettings []*lineSetting

func settingsOf(l address.Line) lineSettings {
	named := func(key string, command byte, names map[uint32]string, name string) *lineSetting {
		s := &lineSetting{key: key, command: command, names: names, awaited: true}
		for value := range names {
			if names[value] == name {
				s.want = value
			}
		}
		return s
	}
	flow := named("rtscts", setControl, flowNames, string(cmp.Or(l.RTSCTS, address.Off)))
	flow.awaited = l.RTSCTS != address.Unset // some servers never answer this command
	settings := lineSettings{
		{key: "baud", command: setBaud, want: uint32(l.Baud), awaited: true},
		{key: "data", command: setDataSize, want: uint32(l.Data), awaited: true},
		named("parity", setParity, parityNames, string(l.Parity)),
		named("stop", setStopSize, stopNames, strconv.Itoa(l.Stop)),
		flow,
	}
	if l.DTR != address.Unset {
		settings = append(settings, named("dtr", setControl, dtrNames, string(l.DTR)))
	}
	return settings
}

func (s *lineSetting) name(value uint32) string { return cmp.Or(s.names[value], fmt.Sprint(value)) }

func (s *lineSetting) appendRequest(out []byte) []byte {
	value := binary.BigEndian.AppendUint32(nil, s.want)
	if s.command != setBaud {
		value = value[3:]
	}
	out = append(out, telnetIAC, telnetSB, optionComPort, s.command)
	out = append(out, bytes.ReplaceAll(value, []byte{telnetIAC}, []byte{telnetIAC, telnetIAC})...)
	return append(out, telnetIAC, telnetSE)
}

// awaited returns the first setting that the server has yet to confirm, or nil.
func (all lineSettings) awaited() *lineSetting {
	if i := slices.IndexFunc(all, func(s *lineSetting) bool { return s.awaited }); i >= 0 {
		return all[i]
	}
	return nil
}

// heard checks what the server says of its line, in the handshake and ever after.
func (all lineSettings) heard(sub []byte) error {
	if len(sub) < 3 || sub[0] != optionComPort {
		return nil
	}
	var value uint32
	for _, c := range sub[2:] {
		value = value<<8 | uint32(c)
	}
	for _, s := range all {
		switch {
		case sub[1] != s.command+answerOffset, s.command == setControl && s.names[value] == "":
		case value != s.want:
			return fmt.Errorf("the server's port has %s=%s, and not %s as was asked", s.key, s.name(value), s.name(s.want))
		default:
			s.awaited = false
		}
	}
	return nil
}
