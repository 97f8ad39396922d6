package server

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestAStoreAnswersTheStandardFunctions(t *testing.T) {
	store := newStore(t)
	require.NoError(t, store.Define(at(modbus.Holding, 65535), 1))
	require.NoError(t, store.Set(at(modbus.Discrete, 1), 0xFF00, 0, 1))
	c := newSite(t, store, Options{}).dial()
	for _, step := range [][2]string{
		{"0f 0013 000a 02 cd01", "0f 0013 000a"},
		{"05 0014 ff00", "05 0014 ff00"},
		{"05 0013 0000", "05 0013 0000"},
		{"01 0013 000a", "01 02 ce01"},
		{"02 0000 0009", "02 02 0a00"},
		{"06 0004 0012", "06 0004 0012"},
		{"16 0004 00f2 0025", "16 0004 00f2 0025"},
		{"10 0005 0002 04 000a 0102", "10 0005 0002"},
		{"17 0004 0004 0007 0001 02 beef", "17 08 0017 000a 0102 beef"},
		{"04 0004 0002", "04 04 0004 0005"},
		{"03 ffff 0001", "03 02 0000"},
		{"02 0004 07cc", "02 fa" + strings.Repeat("00", 250)},
		{"05 0000 0001", "85 03"},
		{"07", "87 01"},
		{"2b 0e 01 00", "ab 01"},

		// Undefined, in part or in whole.
		{"03 07cf 0002", "83 02"},
		{"03 fffe 0002", "83 02"},
		{"01 07d0 0001", "81 02"},
		{"10 07cf 0002 04 dead dead", "90 02"},
		{"17 07d0 0001 0063 0001 02 dead", "97 02"},
		// Read-only.
		{"06 0064 dead", "86 02"},
		{"10 0063 0002 04 dead dead", "90 02"},
		{"16 006d 0000 dead", "96 02"},
		{"0f 0063 0002 01 03", "8f 02"},
		// None of those changed anything.
		{"03 0063 0002", "03 04 0063 0064"},
		{"03 07cf 0001", "03 02 07cf"},
		{"01 0063 0002", "01 01 00"},
	} {
		c.ask(step[0], step[1])
	}
	bits := make([]uint16, 3)
	require.NoError(t, store.Get(at(modbus.Discrete, 1), bits))
	require.Equal(t, []uint16{1, 0, 1}, bits)
}

func TestAStoreSaysWhatIsWrongWithARange(t *testing.T) {
	s := newStore(t)
	for want, err := range map[string]error{
		"from input:1999 are not all defined": s.Set(at(modbus.Input, 1999), 1, 2),
		"from coil:2000 are not all defined":  s.Get(at(modbus.Coil, 2000), make([]uint16, 1)),
		"run past the last, 65535":            s.Define(at(modbus.Holding, 65535), 2),
		"0 addresses is empty":                s.DefineReadOnly(at(modbus.Holding, 0), 0),
		"no Table(4)":                         s.Define(at(4, 0), 1),
	} {
		require.ErrorIs(t, err, core.ErrInvalid, want)
		require.ErrorContains(t, err, want)
	}
}

func TestOnWriteIsToldOfWhatChanged(t *testing.T) {
	store, writes := newStore(t), make(chan string, 8)
	store.OnWrite = func(r *Request, to modbus.Address, count int) {
		values := make([]uint16, count)
		err := store.Get(to, values)
		writes <- fmt.Sprint(r.Unit, to, values, err)
	}
	c := newSite(t, store, Options{}).dial()
	c.expectServed()
	c.ask("06 0064 0001", "86 02")
	c.ask("17 0000 0001 0008 0002 04 0001 0002", "17 02 0000")
	c.ask("05 0003 ff00", "05 0003 ff00")
	require.Len(t, writes, 2)
	require.Equal(t, "1 holding:8 [1 2] <nil>", <-writes)
	require.Equal(t, "1 coil:3 [1] <nil>", <-writes)
}

func TestAReadNeverSeesHalfOfASet(t *testing.T) {
	store, pair := newStore(t), at(modbus.Holding, 0)
	require.NoError(t, store.Set(pair, 0, 0))
	var setter sync.WaitGroup
	defer setter.Wait()
	setter.Go(func() {
		for i := range uint16(20000) {
			_ = store.Set(pair, i, i)
		}
	})
	r := &Request{PDU: unhex("03 0000 0002")}
	for range 20000 {
		reply, err := store.ServeModbus(t.Context(), nil, r)
		require.NoError(t, err)
		require.Equal(t, reply[2:4], reply[4:])
	}
}

func TestALongIdentityComesInParts(t *testing.T) {
	store := &Store{Identity: Identity{Vendor: strings.Repeat("V", 244), Product: "P", Revision: strings.Repeat("R", 245)}}
	c := newSite(t, store, Options{}).dial()
	c.ask("2b 0e 01 00", "2b 0e 01 81 ff 01 01 00 f4"+strings.Repeat("56", 244))
	c.ask("2b 0e 04 01", "2b 0e 04 81 00 00 01 01 01 50")
	c.ask("2b 0e 04 02", "ab 04")
	c.ask("2b 0e 04 03", "ab 02")
}
