//go:build linux

package mqtt

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxLevels limits a response topic and that of records. A broker ends the connection of a
// client that publishes on a topic that is too deep for it.
const maxLevels = 32

// receive hands each message to the part that it is for. It runs on the connection's
// goroutine, and must not wait.
func (c *client) receive(m *message) {
	m = c.topics.unwrap(m)
	f := c.fetching.Load()
	if c.claim.hear(m) {
		if f != nil && string(m.correlation) == f.token {
			f.echo.raise()
		}
		return
	}
	if device, point, ok := c.topics.parseSet(m.topic); ok {
		c.receiveSetPoint(device, point, m)
		return
	}
	if device, ok := c.topics.parseObjectSet(m.topic); ok && m.mark.site == "" && !looksLikeOurs(m, c.topics) {
		c.receiveObject(device, m)
		return
	}
	if _, ok := c.topics.deviceOf(m.topic); ok && !m.legacy && !c.surveying.Load() {
		m.retained = false // it has kept the flag for the sake of objects, but was not stored
	}
	if c.discovery != nil && m.topic == c.discovery.birth() && string(m.payload) == online {
		if !m.retained { // a stored one comes with a new connection, which repeats all anyway
			c.changes.repeatAll()
		}
		return
	}
	if f != nil && m.retained {
		f.progress.raise()
	}
	if c.mayBeLeftover(m) {
		if l, ok := parseLeftover(m, c.topics, c.discovery); ok {
			// Without a mark, whatever devsdk has left under the prefix is its holder's.
			l.own = m.mark.site == "" || c.settings.owns(m.mark)
			c.changes.found(l)
		}
	}
}

// mayBeLeftover reports whether devsdk may have published a message, other than just now in this run.
func (c *client) mayBeLeftover(m *message) bool {
	if m.mark.site != "" {
		return m.retained || m.mark.run != c.self.run
	}
	// A message has no mark if it is published in MQTT 3.1.1, or received in it.
	return m.retained && (m.legacy || c.claim.statusWasUnmarked()) && looksLikeOurs(m, c.topics)
}

func (c *client) receiveSetPoint(device, point string, m *message) {
	switch {
	case !c.claim.held():
		return // it is meant for the site that has taken the prefix
	case m.retained && len(m.payload) == 0:
		return // somebody is clearing the topic
	case m.retained && m.mark.site != "":
		return // it is the reading of a point named set, from a site whose prefix is one level deeper
	}
	c.changes.refresh() // since news of a reload may wait for the next glance
	d := c.changes.device(device)
	if d == nil && namesPoints(m.payload) {
		return // it is an object for a site whose prefix is one level deeper
	}
	c.submit(newSetPoint(d, device, point, c.replyRoute(m, resultOf(m.topic))), m)
}

// namesPoints reports whether a payload is a JSON object that cannot be for one point.
func namesPoints(payload []byte) bool {
	if len(payload) > maxPayload {
		return false
	}
	all, _ := members(payload)
	return len(all) > 0 && !slices.ContainsFunc(all, func(m member) bool { return strings.EqualFold(m.key, "value") })
}

func (c *client) receiveObject(device string, m *message) {
	switch {
	case !c.claim.held():
		return
	case len(m.payload) == 0 && (m.retained || m.legacy):
		return // somebody is clearing the topic, perhaps this site, of a point named set
	case m.retained && c.surveying.Load():
		return // it was stored, and only comes with the retained readings
	}
	c.changes.refresh()
	c.submit(newObjectSetPoint(c.changes.device(device), device, c.replyRoute(m, m.topic+"/result")), m)
}

func (c *client) submit(s *setPoint, m *message) {
	s.forbidden = m.legacy && !c.settings.LegacySetPoints
	c.writer.submit(s, m)
}

// replyRoute returns where a message is answered.
func (c *client) replyRoute(m *message, result string) replyRoute {
	to := replyRoute{result: result, correlation: m.correlation}
	if m.responseTopic != "" && m.responseTopic != to.result {
		if err := c.checkResponseTopic(m.responseTopic); err != nil {
			c.log.Warn("a set-point is not answered on its response topic", "topic", fmt.Sprintf("%.200s", m.responseTopic), "error", err)
		} else {
			to.response = m.responseTopic
		}
	}
	return to
}

// checkResponseTopic refuses a topic on which a result could be taken for something else, or
// that would make the broker end the connection. The sender chooses the topic, but the site
// publishes there with its own rights.
func (c *client) checkResponseTopic(topic string) error {
	if err := checkPrefix(topic); err != nil {
		return err
	}
	if c.topics.escapeDots {
		topic = strings.ReplaceAll(topic, ".", "/") // as such a broker reads it
	}
	levels := strings.Split(topic, "/")
	switch {
	case len(levels) > maxLevels:
		return fmt.Errorf("it has more than %d levels", maxLevels)
	case levels[len(levels)-1] == "set" || strings.HasSuffix(topic, ".set"):
		return errors.New("it is a topic for set-points")
	case c.isOwnTopic(topic):
		return errors.New("it is one of the site's own topics")
	case strings.HasPrefix(topic, c.settings.DiscoveryPrefix+"/"):
		return errors.New("it is one of Home Assistant's topics")
	}
	return nil
}

func (c *client) isOwnTopic(topic string) bool {
	if r := c.settings.recordTopic; r != nil && r.overlaps(topic) {
		return true
	}
	levels := levelsUnder(c.topics.prefix, topic)
	if len(levels) == 2 || len(levels) == 3 && levels[2] == "result" {
		return c.changes.device(unescape(levels[0])) != nil
	}
	return topic == c.topics.status() || topic == c.topics.claim()
}
