//go:build linux

package mqtt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"strings"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
)

const (
	keepAlive      = 15 // seconds
	connectTimeout = 10 * time.Second
	replyTimeout   = 30 * time.Second

	// window is how many bytes are sent before waiting for the broker to catch up. Without
	// it, old readings would fill megabytes of socket buffers ahead of results and pings.
	window = 64 << 10

	// The broker discards a larger packet for us, and paho holds at most so many of them.
	maxIncoming, incomingQueue = 256 << 10, 32

	// publisherKey is the user property that holds the client id in each retained message.
	// A client clears no leftover that lacks its own id.
	publisherKey = "by"

	firstFailure = 0x80 // among MQTT's reason codes
)

var errRefused = errors.New("the broker refused a message")

// connection is one MQTT session, which ends with its socket: the broker queues nothing
// for an absent client, and paho nothing for an absent broker. That is why it is not made
// with autopaho. Only abort may be called concurrently.
type connection struct {
	client *paho.Client
	socket *socket
	log    *slog.Logger
	status string                  // the topic of the will
	mark   *paho.PublishProperties // of retained messages
	lost   chan error              // paho's first report
	echo   signal                  // the status has come back

	maxPacket   int // that the broker takes
	unconfirmed int // bytes sent in this window
}

func connect(ctx context.Context, s *settings, log *slog.Logger, receive func(*paho.Publish)) (*connection, error) {
	password, err := s.password()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	socket, err := dial(ctx, s)
	if err != nil {
		return nil, err
	}
	c := &connection{
		socket: socket, log: log, status: topics(s.Prefix).status(), lost: make(chan error, 1), echo: newSignal(), maxPacket: math.MaxInt32,
		mark: &paho.PublishProperties{User: paho.UserProperties{{Key: publisherKey, Value: s.ClientID}}},
	}
	c.client = paho.NewClient(paho.ClientConfig{
		Conn:               socket,
		PacketTimeout:      replyTimeout,
		OnClientError:      c.report,
		OnServerDisconnect: func(d *paho.Disconnect) { c.report(disconnectError(d)) },
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(r paho.PublishReceived) (bool, error) {
			if r.Packet.Topic == c.status {
				c.echo.raise()
			} else {
				receive(r.Packet)
			}
			return true, nil
		}},
	})
	reply, err := c.client.Connect(ctx, &paho.Connect{
		ClientID: s.ClientID, CleanStart: true, KeepAlive: keepAlive,
		Username: s.Username, UsernameFlag: s.Username != "",
		Password: password, PasswordFlag: password != nil,
		WillMessage: &paho.WillMessage{Topic: c.status, Payload: []byte(offline), QoS: 1, Retain: true},
		Properties: &paho.ConnectProperties{
			MaximumPacketSize: new(uint32(maxIncoming)), ReceiveMaximum: new(uint16(incomingQueue)), RequestProblemInfo: true,
		},
	})
	if err != nil {
		return nil, connectError(reply, err)
	}
	seconds := *cmp.Or(reply.Properties.ServerKeepAlive, new(uint16(keepAlive)))
	socket.maxSilence.Store(int64(2 * time.Duration(seconds) * time.Second))
	if limit := reply.Properties.MaximumPacketSize; limit != nil {
		c.maxPacket = int(min(*limit, math.MaxInt32))
	}
	return c, nil
}

func connectError(reply *paho.Connack, err error) error {
	switch {
	case reply == nil:
		return fmt.Errorf("no MQTT 5 reply from the broker (%w): check that it speaks MQTT 5, and whether this port needs mqtts:// or a cert", err)
	case reply.ReasonCode == packets.ConnackBadUsernameOrPassword || reply.ReasonCode == packets.ConnackNotAuthorized:
		return errors.New("the broker refused the login: check username and password-file")
	case reply.ReasonCode >= firstFailure:
		return fmt.Errorf("the broker refused the connection: %s", reason((&packets.Connack{ReasonCode: reply.ReasonCode}).Reason(), reply.ReasonCode))
	}
	return err
}

func disconnectError(d *paho.Disconnect) error {
	if d.ReasonCode == packets.DisconnectSessionTakenOver {
		return errors.New("another client has the same client-id: give each site its own prefix")
	}
	return fmt.Errorf("the broker ended it: %s", reason(d.Packet().Reason(), d.ReasonCode))
}

// reason shortens paho's description of a code, which is its name and a quotation of the standard.
func reason(description string, code byte) string {
	name, _, _ := strings.Cut(description, " - ")
	return strings.TrimSpace(fmt.Sprintf("%s (code %#x)", name, code))
}

func (c *connection) report(err error) {
	if errors.Is(err, io.EOF) {
		err = errors.New("the broker closed it, as it does when it stops or another client has the same client-id")
	}
	select {
	case c.lost <- err:
	default:
	}
}

// explain prefers the reason why a connection ended to the error of a call that then failed.
func (c *connection) explain(err error) error {
	if errors.Is(err, errRefused) { // after which some brokers close the connection
		return err
	}
	select {
	case err = <-c.lost:
	case <-time.After(time.Second): // paho reports from another goroutine, but not if a reply timed out
	}
	return fmt.Errorf("the connection was lost: %w", err)
}

// subscribe only logs a refusal: a client that may not subscribe can still publish.
func (c *connection) subscribe(filters []paho.SubscribeOptions) error {
	reply, err := c.client.Subscribe(context.Background(), &paho.Subscribe{Subscriptions: filters})
	if reply == nil {
		return err
	}
	for i, code := range reply.Reasons[:min(len(reply.Reasons), len(filters))] {
		if code >= firstFailure {
			c.log.Warn("the MQTT broker refused a subscription: check its access rules", "filter", filters[i].Topic, "code", code)
		}
	}
	return nil
}

// retain publishes a topic's state, or clears the topic if the payload is empty. The message
// may stay in the buffer until flush. QoS 0 is enough, since each connection publishes all state.
func (c *connection) retain(topic string, payload []byte) error {
	m := &paho.Publish{Topic: topic, Payload: payload, Retain: true, Properties: c.mark}
	if !c.fits(m) {
		return nil
	}
	c.socket.batch()
	if _, err := c.client.Publish(context.Background(), m); err != nil {
		return err
	}
	if c.unconfirmed += size(m); c.unconfirmed < window {
		return nil
	}
	// Leaving the status topic, which is needed only at first, is a harmless round trip. A
	// reading at QoS 1 would be one too, but a later one at QoS 0 could overtake it.
	c.flush()
	c.unconfirmed = 0
	if reply, err := c.client.Unsubscribe(context.Background(), &paho.Unsubscribe{Topics: []string{c.status}}); reply == nil {
		return err
	}
	return nil
}

func (c *connection) flush() { c.socket.flush() }

// send publishes a message at QoS 1, and waits only if the broker has too many unacknowledged.
func (c *connection) send(m *paho.Publish) error {
	if !c.fits(m) {
		return nil
	}
	c.flush()
	m.QoS = 1
	_, err := c.client.PublishWithOptions(context.Background(), m, paho.PublishOptions{Method: paho.PublishMethod_AsyncSend})
	return err
}

// setStatus returns once the broker has the status, and so all that was sent before it.
func (c *connection) setStatus(status string) error {
	c.flush()
	reply, err := c.client.Publish(context.Background(), &paho.Publish{Topic: c.status, Payload: []byte(status), QoS: 1, Retain: true})
	if err != nil && reply != nil {
		return fmt.Errorf("%w on %s (code %#x): check its access rules", errRefused, c.status, reply.ReasonCode)
	}
	return err
}

// awaitEcho waits for the status to come back, behind the retained messages that the
// subscriptions brought. Paho reports an acknowledgement before it has delivered those.
// The wait is limited, since access rules or a full queue may keep the status away.
func (c *connection) awaitEcho(limit time.Duration) {
	select {
	case <-c.echo:
	case <-c.client.Done():
	case <-time.After(limit):
	}
}

// fits logs a message that is too large. Paho would send it, and the broker end the connection.
func (c *connection) fits(m *paho.Publish) bool {
	if len(m.Topic) <= math.MaxUint16 && size(m) <= c.maxPacket {
		return true
	}
	c.log.Warn("a message is too large for the MQTT broker, and is left out", "topic", fmt.Sprintf("%.200s", m.Topic), "bytes", size(m))
	return false
}

// size returns at least the length of a message's packet.
func size(m *paho.Publish) int {
	const headers = 24
	n := headers + len(m.Topic) + len(m.Payload) + len(m.Properties.CorrelationData)
	for _, p := range m.Properties.User {
		n += len(p.Key) + len(p.Value)
	}
	return n
}

// disconnect ends the session without the will.
func (c *connection) disconnect() error { return c.client.Disconnect(&paho.Disconnect{}) }

// abort makes every call fail, and the broker publish the will.
func (c *connection) abort() { c.socket.Close() }

// close returns when paho has delivered its last message.
func (c *connection) close() {
	c.abort()
	<-c.client.Done()
}
