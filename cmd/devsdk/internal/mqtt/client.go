//go:build linux

// Package mqtt publishes a site's readings to an MQTT 5 broker, and takes set-points from it.
//
// It keeps no queue of readings. A device is only marked as changed, and one goroutine
// publishes what then differs from its last messages, at the pace that the broker allows.
package mqtt

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/eclipse/paho.golang/paho"

	"github.com/devsdk/devsdk/cmd/devsdk/internal/site"
	"github.com/devsdk/devsdk/internal/logthrottle"
)

// timing is how long the client waits. Tests have their own.
type timing struct {
	firstRetry, lastRetry time.Duration // between attempts to connect; the wait doubles
	writeStart, writeEnd  time.Duration // from a set-point's arrival
	echo                  time.Duration // for the client's own status to come back
	close                 time.Duration // for the last messages
}

var defaultTiming = timing{
	firstRetry: 250 * time.Millisecond, lastRetry: 10 * time.Second,
	writeStart: 5 * time.Second, writeEnd: 10 * time.Second,
	echo: time.Second, close: 5 * time.Second,
}

var (
	errNotYet  = errors.New("not connected yet")
	errStopped = errors.New("devsdk has stopped publishing")
)

// Client keeps a broker up to date with a site. Its methods may be called from any goroutine.
type Client struct {
	settings  settings
	timing    timing
	topics    topics
	discovery *discovery   // nil without Home Assistant
	log       *slog.Logger // throttled

	changes *changes
	writer  *writer
	err     atomic.Pointer[error]

	stopping context.Context // ends when the last messages are due
	stop     context.CancelFunc
	abort    context.CancelFunc // closes the connection, whatever is being sent
	done     chan struct{}
}

// Start fails only as [Config.Check] does. The client connects in the background, after the
// first call of [Client.SetDevices], and again whenever the connection is lost.
func Start(c Config, log *slog.Logger) (*Client, error) { return start(c, log, defaultTiming) }

func start(config Config, log *slog.Logger, t timing) (*Client, error) {
	s, err := config.resolve()
	if err != nil {
		return nil, err
	}
	c := &Client{
		settings: s, timing: t, topics: topics(s.Prefix),
		log:     logthrottle.New(log).With("broker", s.hostPort()),
		changes: newChanges(), done: make(chan struct{}),
	}
	if s.HomeAssistant {
		c.discovery = &discovery{prefix: s.DiscoveryPrefix, node: identifier(s.Prefix), topics: c.topics}
	}
	c.writer = newWriter(log, t)
	c.setErr(errNotYet)
	ctx, abort := context.WithCancel(context.Background())
	c.abort = abort
	c.stopping, c.stop = context.WithCancel(ctx)
	go c.run(ctx)
	return c, nil
}

// SetDevices says which devices the site has. The retained topics of any others are cleared.
func (c *Client) SetDevices(devices []*site.Device) { c.changes.setDevices(devices) }

// Changed says that a device has new readings, or that its points have become known. It
// never waits for the broker.
func (c *Client) Changed(d *site.Device) { c.changes.mark(d) }

// Err returns why the client is not connected, or nil if it is.
func (c *Client) Err() error { return *c.err.Load() }

func (c *Client) setErr(err error) { c.err.Store(&err) }

// Close ends the writes in progress, publishes their results, and marks every reading as
// unreachable and the site as offline. It waits 5 s at most for the broker. Call it before
// closing the links.
func (c *Client) Close() {
	defer c.abort()
	defer time.AfterFunc(c.timing.close, c.abort).Stop()
	c.writer.close()
	c.stop()
	<-c.done
}

func (c *Client) run(ctx context.Context) {
	defer close(c.done)
	defer c.setErr(errStopped)
	select {
	case <-c.changes.ready: // until then, every retained topic would look like a leftover
	case <-c.stopping.Done():
		return
	}
	p := newPublisher(c)
	for wait := c.timing.firstRetry; ; wait = min(2*wait, c.timing.lastRetry) {
		began := time.Now()
		err := c.serve(ctx, p)
		if c.stopping.Err() != nil {
			return
		}
		c.setErr(err)
		c.log.Warn("no connection to the MQTT broker", "error", err)
		if time.Since(began) > c.timing.lastRetry {
			wait = c.timing.firstRetry
		}
		select {
		case <-time.After(wait):
		case <-c.stopping.Done():
			return
		}
	}
}

// serve makes one connection, and returns when it has ended.
func (c *Client) serve(ctx context.Context, p *publisher) error {
	conn, err := connect(c.stopping, &c.settings, c.log, c.receive)
	if err != nil {
		return err
	}
	defer conn.close()
	defer context.AfterFunc(ctx, conn.abort)()
	c.setErr(nil)
	c.log.Info("connected to the MQTT broker", "client", c.settings.ClientID)

	// A reply that queues behind the retained messages of a large site can time out on a slow
	// network. They are therefore not asked for again until a connection has got through.
	askForRetained := !p.interrupted
	p.interrupted = true
	if err = conn.subscribe(c.subscriptions(askForRetained)); err == nil {
		err = p.run(c.stopping, conn)
	}
	if c.stopping.Err() != nil {
		return err
	}
	return conn.explain(err)
}

// subscriptions are all at QoS 0, at which a broker never sends a message twice.
func (c *Client) subscriptions(retained bool) []paho.SubscribeOptions {
	const noneAtSubscribe = 2 // of the retained messages
	// Without RetainAsPublished, a retained set-point that is sent while we are connected
	// would look like any other.
	all := []paho.SubscribeOptions{{Topic: c.topics.allSets(), RetainAsPublished: true, RetainHandling: noneAtSubscribe}}
	all = append(all, paho.SubscribeOptions{Topic: c.topics.status(), RetainHandling: noneAtSubscribe})
	if c.discovery != nil {
		all = append(all, paho.SubscribeOptions{Topic: c.discovery.birth(), RetainHandling: noneAtSubscribe})
	}
	if retained {
		all = append(all, paho.SubscribeOptions{Topic: c.topics.allRetained(), NoLocal: true})
	}
	if retained && c.discovery != nil {
		all = append(all, paho.SubscribeOptions{Topic: c.discovery.allConfigs(), NoLocal: true})
	}
	return all
}

// receive runs on paho's goroutine, and must not wait.
func (c *Client) receive(m *paho.Publish) {
	if device, point, ok := c.topics.parseSet(m.Topic); ok {
		c.writer.submit(c.changes.device(device), device, point, m)
		return
	}
	if c.discovery != nil && m.Topic == c.discovery.birth() && string(m.Payload) == online {
		c.changes.repeatAll()
		return
	}
	if !m.Retain || m.Properties.User.Get(publisherKey) != c.settings.ClientID {
		return
	}
	device, ok := c.topics.deviceOf(m.Topic)
	if !ok && c.discovery != nil {
		device, ok = c.discovery.deviceOf(m.Topic)
	}
	if ok {
		c.changes.foundRetained(device, m.Topic)
	}
}
