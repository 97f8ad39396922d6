//go:build linux

// Package mqtt is the output that publishes a site's readings to an MQTT broker, in version 5
// or 3.1.1, and takes set-points from it. Put a [Config] among the site's outputs.
//
// It keeps no queue of readings. A device is only marked as changed, and one goroutine
// publishes what then differs from its last messages, at the pace that the broker allows.
// Records, of which none may be missed, wait in a history and go out beside those.
package mqtt

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/devsdk/devsdk/internal/logthrottle"
	"github.com/devsdk/devsdk/site"
)

// timing is how long the client waits. Tests have their own.
type timing struct {
	firstRetry, lastRetry     time.Duration // between attempts to connect; the wait doubles
	firstUpgrade, lastUpgrade time.Duration // between tries of MQTT 5 beside a connection in 3.1.1; the wait doubles
	glance                    time.Duration // between looks at the devices, if their points have no topics

	answer     time.Duration // for another site to say that it has the prefix
	lateAnswer time.Duration // further, if the retained status suggests that there is one
	grace      time.Duration // for a holder to return; longer than lastRetry and than renew

	repeat, renew time.Duration // until the status is published again: after a burst, and at most
	expiry        time.Duration // of the status online
	audit         time.Duration // between two readings that go at QoS 1

	writeStart time.Duration // from a set-point's arrival until its turn
	lateStart  time.Duration // the same, behind writes that are being answered
	writeEnd   time.Duration // from writeStart, or from its turn if that is later, until it is given up

	subscribers         time.Duration // from a connect, for those of the records to return
	firstHold, lastHold time.Duration // from a connect until a record that ended the last one is tried again; the wait doubles

	echo  time.Duration // for a message of the client's own to come back
	close time.Duration // for the last messages
}

var defaultTiming = timing{
	firstRetry: 250 * time.Millisecond, lastRetry: 10 * time.Second,
	firstUpgrade: time.Minute, lastUpgrade: time.Hour, glance: time.Second,
	answer: time.Second, lateAnswer: 3 * time.Second, grace: 12 * time.Second,
	repeat: time.Second, renew: 10 * time.Second, expiry: 30 * time.Second, audit: time.Minute,
	writeStart: 5 * time.Second, lateStart: 20 * time.Second, writeEnd: 5 * time.Second,
	subscribers: 2 * time.Minute, firstHold: 10 * time.Second, lastHold: 10 * time.Minute,
	echo: time.Second, close: 5 * time.Second,
}

var (
	errNotYet  = errors.New("not connected yet")
	errStopped = errors.New("devsdk has stopped publishing")
)

// client keeps a broker up to date with a site. Its methods may be called from any goroutine.
//
// It first makes sure that no other site has its prefix ([claim]). Its [publisher] then keeps
// the retained topics up to date through an [outbox], and its [writer] carries out set-points.
type client struct {
	settings  settings
	timing    timing
	self      mark
	topics    topics
	discovery *discovery   // nil without Home Assistant
	stream    stream       // or nil
	log       *slog.Logger // throttled

	claim     *claim
	changes   *changes
	writer    *writer
	fetching  atomic.Pointer[fetching] // nil unless the publisher waits for retained messages
	surveying atomic.Bool              // stored messages may come, since the publisher has yet to ask for the last

	conditions *conditions

	stopping context.Context // ends when the last messages are due
	stop     context.CancelFunc
	abort    context.CancelFunc // closes the connection, whatever is being sent
	done     chan struct{}
}

// Run keeps the broker up to date until ctx ends. It connects in the background, and again
// whenever the connection is lost. So it fails only as [Config.Check] does, or if another
// Config publishes the records of the same history.
func (c Config) Run(ctx context.Context, s *site.View) error { return c.run(ctx, s, defaultTiming) }

func (c Config) run(ctx context.Context, s *site.View, t timing) error {
	settings, err := c.resolve()
	if err != nil {
		return err
	}
	var records stream
	if settings.recordTopic != nil {
		sender, err := newRecordSender(ctx, &settings, t)
		if err != nil {
			return err
		}
		defer func() { <-sender.closed }()
		records = sender.stream
	}
	client := start(settings, s.Log(), t, s.Report, records)
	defer client.close()
	client.follow(ctx, s)
	return nil
}

// start returns a client that connects once it has been given the site's devices. The stream may be nil.
func start(s settings, log *slog.Logger, t timing, report func(site.Condition, ...site.Condition), stream stream) *client {
	c := &client{
		settings: s, timing: t, stream: stream,
		self:    mark{site: s.ClientID, run: newRun()},
		topics:  topics{prefix: s.Prefix, escapeDots: s.EscapeDots},
		log:     logthrottle.New(log).With("broker", s.hostPort()),
		changes: newChanges(), writer: newWriter(log, t), done: make(chan struct{}),
	}
	c.claim = newClaim(c.topics, c.self, t)
	if s.HomeAssistant {
		c.discovery = &discovery{prefix: s.DiscoveryPrefix, node: identifier(s.Prefix), topics: c.topics}
	}
	c.conditions = &conditions{report: report, log: c.log}
	c.conditions.setConnection(errNotYet)
	ctx, abort := context.WithCancel(context.Background())
	c.abort = abort
	c.stopping, c.stop = context.WithCancel(ctx)
	go c.run(ctx)
	return c
}

// close ends the writes in progress, marks the site as offline, publishes the last results,
// and marks every reading as unreachable. It waits 5 s at most for the broker.
func (c *client) close() {
	defer c.abort()
	defer time.AfterFunc(c.timing.close, c.abort).Stop()
	c.writer.close()
	c.stop()
	<-c.done
}

func (c *client) run(ctx context.Context) {
	defer close(c.done)
	defer c.conditions.setConnection(errStopped)
	select {
	case <-c.changes.ready: // until then, every retained topic would look like a leftover
	case <-c.stopping.Done():
		return
	}
	p := newPublisher(c)
	for wait := c.timing.firstRetry; ; wait = min(2*wait, c.timing.lastRetry) {
		began := time.Now()
		err := c.attempt(ctx, p)
		if c.stopping.Err() != nil {
			return
		}
		c.fail(err)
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

// fail reports and logs why the client is not publishing.
func (c *client) fail(err error) {
	c.conditions.setConnection(err)
	if errors.Is(err, errPrefixInUse) {
		c.log.Warn("waiting for the MQTT prefix to be free", "error", err)
	} else {
		c.log.Warn("no connection to the MQTT broker", "error", err)
	}
}
