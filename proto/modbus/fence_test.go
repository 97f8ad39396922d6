package modbus_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/devsdk/devsdk/internal/mbwire"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/modbus"
)

func TestFencesStayNearTheBlockedRequest(t *testing.T) {
	for blocked, want := range map[string][]string{
		"03 0010 000a":             {"0300100002", "0300100001", "040010000a", "030010000c"},
		"04 0010 0001":             {"", "0400100001", "0300100001", "0400100002"},
		"01 0010 0020":             {"0100100009", "0100100001", "0200100020", "0100100028"},
		"01 0300 0018":             {"0103000009", "0103000001", "", "0103000020"},
		"06 0010 ffff":             {"", "0300100001", "0400100001", "0300100002"},
		"10 0010 0002 04 00010002": {"0300100002", "0300100001", "0400100002", "0300100004"},
		"2b 0e 01 00":              {"11", "0b", "", ""},
	} {
		var got []string
		for n := range proto.MaxFences {
			got = append(got, fmt.Sprintf("%x", modbus.RTU{}.AppendFence(nil, unhex(blocked), n)))
		}
		require.Equal(t, want, got, blocked)
	}
}

func TestEveryReplyFitsItsRequestAndNoFenceWrites(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		request, reply := drawExchange(t)
		for _, p := range []proto.Shaper{modbus.TCP{}, modbus.RTU{}, modbus.ASCII{}, everySetting} {
			require.True(t, p.RequestShape(request).Fits(p.ReplyShape(reply)))
			for n := range proto.MaxFences {
				fence := p.AppendFence(nil, request, n)
				require.True(t, fence == nil || mbwire.OnlyReads(fence))
			}
		}
	})
}

func TestRepliesThatASettingAcceptsLookAlike(t *testing.T) {
	for _, c := range []struct {
		p              modbus.RTU
		request, reply string
		fits           bool
	}{
		{modbus.RTU{}, "03 0000 0001", "03 04 00010002", false},
		{modbus.RTU{}, "03 0000 0001", "84 02", false},
		{modbus.RTU{}, "01 0000 0018", "01 0000 0018", false},
		{modbus.RTU{}, "06 0000 0001", "06 0000 0002", false},
		{modbus.RTU{AnyWriteReply: true}, "06 0000 0001", "06 0000 0002", true},
		{modbus.RTU{AnyByteCount: true}, "03 0000 0001", "03 0002 0001", true},
		{modbus.RTU{Lenient: true}, "03 0000 0001", "80 02", true},
		{modbus.RTU{RegisterSize: 4}, "03 0000 0001", "03 04 00010002", true},
	} {
		require.Equal(t, c.fits, c.p.RequestShape(unhex(c.request)).Fits(c.p.ReplyShape(unhex(c.reply))), "%+v", c)
	}
}
