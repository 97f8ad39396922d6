//go:build linux

package cli

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const listWithQueries = "name,query,set,multiplier,unit,min,max\nlimit,VOLT?,VOLT {},0.001,V,0,30\n"

func TestAnInstrumentIsWrittenByItsMap(t *testing.T) {
	t.Parallel()
	list := savedList(t, ok(t, "map", savedList(t, listWithQueries)))
	address, _ := sim(t, "--proto", "scpi", "--map", list, "--link", "tcp")
	require.Equal(t, "limit: verified: 12.5 V\n", ok(t, "write", address, "limit", "12.5", "--proto", "scpi", "--map", list))
	require.Equal(t, "12500\n", ok(t, "send", address, "VOLT?", "--proto", "scpi"))
	devsdk(t, 2, "write", address, "limit", "31", "--proto", "scpi", "--map", list).says("above the max")
	devsdk(t, 2, "write", address, "limit", "1", "--proto", "scpi", "--map", list, "--unit", "2").says("--unit")
	devsdk(t, 2, "write", address, "holding:0", "1", "--proto", "scpi").says("needs --map")
}

func TestQueriesAndRegistersAreNotMistakenForEachOther(t *testing.T) {
	t.Parallel()
	const nowhere = "127.0.0.1:1"
	queries, registers := savedList(t, listWithQueries), savedList(t, "name,address,access\nlimit,holding:0,rw\n")
	devsdk(t, 2, "map", queries, "--plan").says("has queries")
	devsdk(t, 2, "write", nowhere, "limit", "1", "--map", queries).says("has queries")
	devsdk(t, 2, "sim", "--proto", "modbus-tcp", "--map", queries).says("queries")
	devsdk(t, 2, "write", nowhere, "limit", "1", "--proto", "at", "--map", registers).says("has no queries")
}
