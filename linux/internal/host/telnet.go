//go:build linux

package host

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/devsdk/devsdk/internal/address"
)

// Telnet's commands, from RFC 854.
const (
	telnetSE   = 240
	telnetSB   = 250
	telnetWILL = 251
	telnetWONT = 252
	telnetDO   = 253
	telnetDONT = 254
	telnetIAC  = 255
)

// telnetPatience is how long an open waits for a server to answer about binary mode.
const telnetPatience = time.Second

// maxSubnegotiation is how much of one is kept, which is more than any that is used.
const maxSubnegotiation = 16

func newTelnet(a address.Address, s Settings) kind {
	k := newTCP(a, s)
	k.layer = telnetLayer(func(h *handshake, t *telnetSession) error {
		return h.await(t, telnetPatience, t.options.binaryAnswered)
	})
	return k
}

// telnetLayer returns a layer whose handshake is over once negotiate has returned.
func telnetLayer(negotiate func(*handshake, *telnetSession) error) layer {
	return func(h *handshake) (session, error) {
		// TCP urgent data must stay in the stream. A server sends one byte of a Synch that
		// way, and without it the other would swallow a byte of data or pass for one.
		if err := h.setOption(unix.SO_OOBINLINE); err != nil {
			return nil, err
		}
		t := newTelnetSession(&h.buffers)
		err := negotiate(h, t)
		if hungUpOn(err) {
			return nil, errors.New("the server closed the connection during the telnet negotiation; its port may be in use, or missing")
		}
		return t, err
	}
}

// telnetSession escapes the link's bytes, and takes commands out of the input.
type telnetSession struct {
	*buffers
	options telnetOptions
	state   telnetState
	verb    byte   // in afterVerb
	sub     []byte // the subnegotiation so far

	onSubnegotiation func(sub []byte) error // may be nil

	encodedAsText bool // in the latest write
}

// telnetState is where the input stands, which may be cut anywhere.
type telnetState uint8

const (
	inData telnetState = iota
	afterCR
	afterIAC
	afterVerb
	inSub
	inSubAfterIAC
)

func newTelnetSession(b *buffers) *telnetSession {
	t := &telnetSession{buffers: b, options: telnetOptions{buffers: b}}
	for _, option := range []byte{optionBinary, optionSuppressGoAhead} {
		t.options.ask(ours, option)
		t.options.ask(theirs, option)
	}
	return t
}

func (t *telnetSession) decode(in []byte) error {
	for _, c := range in {
		switch t.state {
		case inData, afterCR:
			t.data(c)
		case afterIAC:
			t.command(c)
		case afterVerb:
			t.state = inData
			t.options.heard(t.verb, c)
		case inSub, inSubAfterIAC:
			if err := t.subnegotiation(c); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *telnetSession) data(c byte) {
	padding := t.state == afterCR && c == 0
	t.state = inData
	switch {
	case c == telnetIAC:
		t.state = afterIAC
	case c == '\r' && t.options.isText(theirs):
		t.state = afterCR
		fallthrough
	case !padding:
		t.plain = append(t.plain, c)
	}
}

// command takes the byte after an IAC. Commands such as NOP and GA mean nothing here.
func (t *telnetSession) command(c byte) {
	t.state = inData
	switch {
	case c == telnetIAC:
		t.plain = append(t.plain, c)
	case c >= telnetWILL:
		t.state, t.verb = afterVerb, c
	case c == telnetSB:
		t.state, t.sub = inSub, t.sub[:0]
	}
}

func (t *telnetSession) subnegotiation(c byte) error {
	switch escaped := t.state == inSubAfterIAC; {
	case !escaped && c == telnetIAC:
		t.state = inSubAfterIAC
	case !escaped || c == telnetIAC:
		t.state = inSub
		if len(t.sub) < maxSubnegotiation {
			t.sub = append(t.sub, c)
		}
	case c == telnetSE && t.onSubnegotiation != nil:
		t.state = inData
		return t.onSubnegotiation(t.sub)
	default: // any other command ends it too
		t.command(c)
	}
	return nil
}

func (t *telnetSession) partial() bool { return t.state == afterIAC }

func (t *telnetSession) encode(plain []byte) error {
	t.encodedAsText = t.options.isText(ours)
	for i, c := range plain {
		t.out = append(t.out, c)
		if second, ok := t.escape(plain, i); ok {
			t.out = append(t.out, second)
		}
	}
	return nil
}

// escape returns the byte that must follow plain[i], if there is one.
func (t *telnetSession) escape(plain []byte, i int) (second byte, ok bool) {
	if plain[i] == telnetIAC {
		return telnetIAC, true
	}
	return 0, plain[i] == '\r' && t.encodedAsText && (i+1 == len(plain) || plain[i+1] != '\n')
}

// cut counts a byte as written if the socket took the first half of its escape.
func (t *telnetSession) cut(plain []byte, taken int) (written, encoded int, err error) {
	for ; encoded < taken; written++ {
		encoded++
		if _, ok := t.escape(plain, written); ok {
			encoded++
		}
	}
	return written, encoded, nil
}

func (*telnetSession) goodbye() {}
