package capture

import (
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/busframe"
)

const (
	modbusPort = 502
	otherPort  = 1023 // reserved, so that no dissector claims it

	firstClientPort = 49152
	maxSegment      = 32 << 10

	notAFrame = "not a valid frame"
)

// conversation is a made-up TCP connection.
type conversation struct {
	client, device net.IP
	clientPort     layers.TCPPort
	devicePort     layers.TCPPort
	sent           [fromDevice + 1]uint32 // bytes so far, each way
}

// writer turns pieces into packets. After its first error it writes nothing.
type writer struct {
	ng      *pcapgo.NgWriter
	streams []*Stream
	err     error
}

func (w *writer) write(p piece) {
	s := p.stream
	if s.index == 0 && w.err == nil {
		w.streams = append(w.streams, s)
		s.index, w.err = w.ng.AddInterface(pcapgo.NgInterface{Name: s.name, LinkType: layers.LinkTypeRaw, TimestampResolution: 9})
	}
	// A frame that is unfinished when the other side speaks, or after a pause, stays so.
	for _, k := range [...]kind{toDevice, fromDevice} {
		if p.kind != k || p.at.Sub(s.lastAt) > busPause {
			w.endFrames(s, k)
		}
	}
	if p.kind == connected || s.connections == 0 {
		w.endReplies(s)
		s.connect()
	}
	s.lastAt = p.at
	switch {
	case p.kind == connected:
	case s.onBus():
		s.splitters[p.kind].Write(p.data, func(f busframe.Frame) { w.frame(s, p.kind, f) })
	case s.framing == ModbusTCP && p.kind == fromDevice && (s.datagrams || len(s.heartbeat) > 0):
		w.replies(s, p.data)
	default:
		w.segments(s, &s.main, p.kind, p.data)
	}
	if s.datagrams {
		w.endFrames(s, p.kind)
		w.endReplies(s)
	}
}

// connect gives the stream new conversations. Its addresses are from the range that is
// set aside for tests.
func (s *Stream) connect() {
	s.main = conversation{
		client: net.IPv4(198, 18, 0, 1), device: net.IPv4(198, 19, byte(s.index>>8), byte(s.index)),
		clientPort: layers.TCPPort(firstClientPort + s.connections%(1<<16-firstClientPort)), devicePort: otherPort,
	}
	s.connections++
	if s.noise = s.main; s.framing != Other {
		s.main.devicePort = modbusPort
	}
}

func (w *writer) endFrames(s *Stream, k kind) {
	s.splitters[k].Flush(func(f busframe.Frame) { w.frame(s, k, f) })
}

func (w *writer) frame(s *Stream, k kind, f busframe.Frame) {
	if f.Role == 0 {
		if k == toDevice && f.MayHideRequest() {
			clear(s.ids[:]) // so that its reply is not taken for an earlier request's
		}
		w.segments(s, &s.noise, k, f.Wire, notAFrame)
		return
	}
	comments := []string{fmt.Sprintf("RTU on the wire: % x", f.Wire)}
	if s.framing == ModbusASCII {
		comments[0] = fmt.Sprintf("ASCII on the wire: %+q", f.Wire)
	}
	if k == toDevice {
		s.owed.Asked(f.Unit, f.PDU)
	} else if s.owed.Replied(f.Unit, f.PDU) {
		comments = append(comments, "may be the late reply to an earlier request")
	}
	w.segments(s, &s.main, k, s.asModbusTCP(k, f), comments...)
}

func (w *writer) segments(s *Stream, c *conversation, k kind, data []byte, comments ...string) {
	for segment := range slices.Chunk(data, maxSegment) {
		if w.err == nil {
			w.err = w.packet(s.index, s.lastAt, c, k, segment, comments)
		}
	}
}

func (w *writer) packet(index int, at time.Time, c *conversation, k kind, payload []byte, comments []string) error {
	ip := layers.IPv4{Version: 4, TTL: 64, Protocol: layers.IPProtocolTCP, SrcIP: c.client, DstIP: c.device}
	tcp := layers.TCP{
		SrcPort: c.clientPort, DstPort: c.devicePort, Seq: c.sent[toDevice] + 1, Ack: c.sent[fromDevice] + 1,
		ACK: true, PSH: true, Window: 1<<16 - 1,
	}
	if k == fromDevice {
		ip.SrcIP, ip.DstIP = ip.DstIP, ip.SrcIP
		tcp.SrcPort, tcp.DstPort, tcp.Seq, tcp.Ack = tcp.DstPort, tcp.SrcPort, tcp.Ack, tcp.Seq
	}
	c.sent[k] += uint32(len(payload))
	if err := tcp.SetNetworkLayerForChecksum(&ip); err != nil {
		return err
	}
	buf := gopacket.NewSerializeBuffer()
	if err := gopacket.SerializeLayers(buf, gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}, &ip, &tcp, gopacket.Payload(payload)); err != nil {
		return err
	}
	size := len(buf.Bytes())
	info := gopacket.CaptureInfo{Timestamp: at, CaptureLength: size, Length: size, InterfaceIndex: index}
	return w.ng.WritePacketWithOptions(info, buf.Bytes(), pcapgo.NgPacketOptions{Comments: comments})
}

func (w *writer) flush() {
	if w.err == nil {
		w.err = w.ng.Flush()
	}
}

func (w *writer) finish() {
	for _, s := range w.streams {
		w.endFrames(s, toDevice)
		w.endFrames(s, fromDevice)
		w.endReplies(s)
	}
	w.flush()
}
