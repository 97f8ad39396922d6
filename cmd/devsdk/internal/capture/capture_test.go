package capture_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/capture"
	"github.com/devsdk/devsdk/internal/mbwire"
)

type memory struct{ bytes.Buffer }

func (*memory) Close() error { return nil }

func segments(t *testing.T, file io.Reader) (all []string) {
	r, err := pcapgo.NewNgReader(file, pcapgo.DefaultNgReaderOptions)
	require.NoError(t, err)
	for {
		data, _, err := r.ReadPacketData()
		if errors.Is(err, io.EOF) {
			return all
		}
		require.NoError(t, err)
		tcp := gopacket.NewPacket(data, layers.LayerTypeIPv4, gopacket.Default).TransportLayer().(*layers.TCP)
		all = append(all, fmt.Sprintf("%d>%d @%d %x", tcp.SrcPort, tcp.DstPort, tcp.Seq, tcp.Payload))
	}
}

func TestBusFramesBecomeModbusTCPAndNothingIsLost(t *testing.T) {
	var out memory
	file := capture.New(&out)
	s := file.Stream("bus", capture.ModbusRTU, mbwire.Widths{})
	request, reply := mbwire.AppendRTU(nil, 7, []byte{3, 0, 1, 0, 1}), mbwire.AppendRTU(nil, 7, []byte{3, 2, 0, 9})
	s.Connected()
	s.ToDevice(request)
	s.FromDevice(reply[:3])
	s.FromDevice(reply[3:])
	s.ToDevice(request)
	s.FromDevice(reply[:4])
	s.Connected()
	s.ToDevice(request)
	require.NoError(t, file.Close())
	require.Equal(t, []string{
		"49152>502 @1 000100000006070300010001", "502>49152 @1 0001000000050703020009",
		"49152>502 @13 000200000006070300010001", "1023>49152 @1 07030200",
		"49153>502 @1 000300000006070300010001",
	}, segments(t, &out))
}

func TestPacketsHaveTheirLinkTimeAndChecksums(t *testing.T) {
	var out memory
	file := capture.New(&out)
	s := file.Stream("scope", capture.Other, mbwire.Widths{})
	began := time.Now()
	sizes := []int{1, 2, 3, 4, 32 << 10} // each amount of padding, and a sum with many carries
	for _, size := range sizes {
		s.FromDevice(bytes.Repeat([]byte{0xFE}, size))
	}
	require.NoError(t, file.Close())

	r, err := pcapgo.NewNgReader(&out, pcapgo.DefaultNgReaderOptions)
	require.NoError(t, err)
	for _, size := range sizes {
		data, info, err := r.ReadPacketData()
		require.NoError(t, err)
		assert.WithinRange(t, info.Timestamp, began, time.Now())
		link, err := r.Interface(info.InterfaceIndex)
		require.NoError(t, err)
		assert.Equal(t, "scope", link.Name)

		packet := gopacket.NewPacket(data, link.LinkType, gopacket.Default)
		tcp := packet.TransportLayer().(*layers.TCP)
		assert.Len(t, tcp.Payload, size)
		require.NoError(t, tcp.SetNetworkLayerForChecksum(packet.NetworkLayer()))
		err, mismatches := packet.VerifyChecksums()
		require.NoError(t, err)
		assert.Empty(t, mismatches)
	}
}

// Wireshark numbers a reply's registers after the request that has its id.
func TestAReplyIsNotPassedOffAsAnotherRequests(t *testing.T) {
	var out memory
	file := capture.New(&out)
	s := file.Stream("bus", capture.ModbusRTU, mbwire.Widths{})
	read := func(address byte) []byte { return mbwire.AppendRTU(nil, 7, []byte{3, 0, address, 0, 1}) }
	s.ToDevice(read(1))
	s.ToDevice(read(2))
	s.FromDevice(mbwire.AppendRTU(nil, 7, []byte{3, 2, 0, 1}))
	s.ToDevice(read(3))
	s.ToDevice(read(4)[1:])
	s.FromDevice(mbwire.AppendRTU(nil, 7, []byte{3, 2, 0, 4}))
	require.NoError(t, file.Close())
	assert.Equal(t, 1, strings.Count(out.String(), "may be the late reply"))
	require.Equal(t, "502>49152 @12 0000000000050703020004", segments(t, &out)[5])
}

func TestFramesWithASwappedCRCAreNotNoise(t *testing.T) {
	var out memory
	file := capture.New(&out)
	file.Stream("bus", capture.ModbusRTUSwapped, mbwire.Widths{}).ToDevice([]byte{1, 3, 0, 0, 0, 1, 0x0A, 0x84})
	require.NoError(t, file.Close())
	require.Equal(t, []string{"49152>502 @1 000100000006010300000001"}, segments(t, &out))
}

type full struct{ memory }

func (*full) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestCloseReportsAWriteThatFailed(t *testing.T) {
	file := capture.New(&full{})
	file.Stream("scope", capture.Other, mbwire.Widths{}).ToDevice([]byte("*IDN?"))
	require.ErrorIs(t, file.Close(), syscall.ENOSPC)
}

type stalled struct{ reached, release chan struct{} }

func (s stalled) Write(p []byte) (int, error) {
	select {
	case s.reached <- struct{}{}:
	case <-s.release:
	}
	<-s.release
	return len(p), nil
}

func (stalled) Close() error { return nil }

func TestSlowFileBlocksNobodyAndSaysWhatIsMissing(t *testing.T) {
	out := stalled{make(chan struct{}), make(chan struct{})}
	file := capture.New(out)
	<-out.reached // or the file might take one piece off the queue before it stalls
	s := file.Stream("scope", capture.Other, mbwire.Widths{})
	for range 20 {
		s.FromDevice(make([]byte, 1<<20))
	}
	close(out.release)
	require.ErrorContains(t, file.Close(), "4 reads and writes came too fast")
}
