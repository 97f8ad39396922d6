package server

import (
	"bytes"
	"context"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

// script is a stream that gives its input a few bytes at a time, and keeps each write.
type script struct {
	in     []byte
	step   int
	writes [][]byte
}

func (s *script) Read(b []byte) (int, error) {
	if len(s.in) == 0 {
		return 0, io.EOF
	}
	n := copy(b, s.in[:min(len(s.in), s.step)])
	s.in = s.in[n:]
	return n, nil
}

func (s *script) Write(b []byte) (int, error) {
	s.writes = append(s.writes, bytes.Clone(b))
	return len(b), nil
}

func (*script) Close() error { return nil }

var seedRequests = []string{
	"01 0000 07d0", "02 0001 0009", "03 0064 007d", "04 07cf 0002", "05 0001 ff00", "06 0064 0001",
	"0f 0013 000a 02 cd01", "10 0001 0002 04 000a 0102", "16 0004 00f2 0025", "17 0004 0004 0007 0001 02 beef",
	"2b 0e 01 00", "08 0000 1234", "14 07 06 0004 0001 0002", "64",
}

// FuzzStream gives the server any bytes, in each framing. It must come to an end, and
// write only good frames, on a bus only for its own unit.
func FuzzStream(f *testing.F) {
	for _, pdu := range seedRequests {
		f.Add(slices.Concat(tcp(1, 1, pdu), tcp(2, 2, pdu)), uint8(5))
		f.Add(slices.Concat(rtu(2, pdu), rtu(2, "03 02 0000"), rtu(0, pdu), rtu(1, pdu)), uint8(0))
		f.Add(slices.Concat(ascii(2, pdu), ascii(1, pdu)), uint8(255))
	}
	store := newStore(f)
	f.Fuzz(func(t *testing.T, in []byte, step uint8) {
		for _, p := range []proto.Protocol{modbus.TCP{}, modbus.RTU{}, modbus.ASCII{}} {
			s, err := New(store, Options{Protocol: p, Units: []uint8{1}})
			require.NoError(t, err)
			stream := &script{in: in, step: 1 + int(step)}
			require.Error(t, s.ServeStream(context.Background(), stream))
			for _, frame := range stream.writes {
				require.True(t, isReply(p, frame), "%T: %x", p, frame)
			}
			now := s.Snapshot()
			require.Zero(t, now.Exceptions[modbus.ServerDeviceFailure], "the store panicked")
			require.LessOrEqual(t, uint64(len(stream.writes)), now.Requests)
		}
	})
}

func isReply(p proto.Protocol, frame []byte) bool {
	switch p.(type) {
	case modbus.RTU:
		return mbwire.ValidRTU(frame) && frame[0] == 1
	case modbus.ASCII:
		unit, _, ok := mbwire.DecodeASCII(frame)
		return ok && unit == 1
	}
	h, err := mbwire.ParseMBAP(frame)
	return err == nil && h.Size == len(frame)
}

// FuzzStore gives a store any PDU, which the fuzzer could seldom get past a checksum.
// The reply must have the shape that a client expects, and neither a refusal nor
// anything else may change what it must not.
func FuzzStore(f *testing.F) {
	for _, pdu := range seedRequests {
		f.Add(unhex(pdu))
	}
	untouched := newStore(f)
	f.Fuzz(func(t *testing.T, pdu []byte) {
		store := newStore(t)
		store.Identity = Identity{"a", "b", "c"}
		reply, err := store.ServeModbus(context.Background(), nil, &Request{PDU: pdu})
		for table, now := range store.tables {
			was := untouched.tables[table].values
			require.Equal(t, was[100:110], now.values[100:110], "read-only")
			if err != nil || !modbus.Table(table).Writable() || mbwire.OnlyReads(pdu) {
				require.True(t, slices.Equal(was, now.values), "%v changed", modbus.Table(table))
			}
		}
		if err != nil {
			require.Contains(t, []error{modbus.IllegalFunction, modbus.IllegalDataAddress, modbus.IllegalDataValue}, err)
			return
		}
		require.Equal(t, pdu[0], reply[0])
		require.Len(t, reply, standard.ReplySize(reply))
		if shape := standard.ShapeOf(pdu); shape.Size > 0 {
			require.Len(t, reply, shape.Size)
			require.True(t, shape.Agrees(pdu, reply))
		}
	})
}
