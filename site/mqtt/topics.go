//go:build linux

package mqtt

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"
)

// The payloads of the status and availability topics.
const online, offline = "online", "offline"

// topics names the topics under a site's prefix. Each kind has its own depth, so
// only two names of points could collide with another. "availability" is escaped. A reading
// of "set" shares its topic with the objects for its device, and is known by its payload.
//
//	PREFIX/status
//	PREFIX/claim
//	PREFIX/DEVICE/availability
//	PREFIX/DEVICE/set
//	PREFIX/DEVICE/set/result
//	PREFIX/DEVICE/POINT
//	PREFIX/DEVICE/POINT/set
//	PREFIX/DEVICE/POINT/result
type topics struct {
	prefix     string
	escapeDots bool // for a broker that takes a dot for a slash
}

func (t topics) status() string { return t.prefix + "/status" }
func (t topics) claim() string  { return t.prefix + "/claim" }

func (t topics) availability(device string) string {
	return t.prefix + "/" + t.level(device) + "/availability"
}

func (t topics) reading(device, point string) string {
	level := t.level(point)
	if level == "availability" {
		level = "%61vailability"
	}
	return t.prefix + "/" + t.level(device) + "/" + level
}

func (t topics) level(name string) string {
	if t.escapeDots {
		return strings.ReplaceAll(escape(name), ".", "%2E")
	}
	return escape(name)
}

func (t topics) set(device, point string) string { return t.reading(device, point) + "/set" }

// resultOf returns where a message on a set topic is answered, however its sender spelt the names.
func resultOf(set string) string { return strings.TrimSuffix(set, "set") + "result" }

// allSets and allRetained are filters. The second matches readings and availability.
func (t topics) allSets() string     { return t.prefix + "/+/+/set" }
func (t topics) allRetained() string { return t.prefix + "/+/+" }

// allObjects, allAvailabilities and allOf each match a part of allRetained.
func (t topics) allObjects() string         { return t.prefix + "/+/set" }
func (t topics) allAvailabilities() string  { return t.prefix + "/+/availability" }
func (t topics) allOf(device string) string { return t.prefix + "/" + t.level(device) + "/+" }

func (t topics) parseSet(topic string) (device, point string, ok bool) {
	if levels := levelsUnder(t.prefix, topic); len(levels) == 3 && levels[2] == "set" {
		return unescape(levels[0]), unescape(levels[1]), true
	}
	return "", "", false
}

// parseObjectSet recognises the topic for several of a device's points at once.
func (t topics) parseObjectSet(topic string) (device string, ok bool) {
	device, ok = t.deviceOf(topic)
	return device, ok && strings.HasSuffix(topic, "/set")
}

// deviceOf returns whose reading or availability a topic holds.
func (t topics) deviceOf(topic string) (device string, ok bool) {
	if levels := levelsUnder(t.prefix, topic); len(levels) == 2 {
		return unescape(levels[0]), true
	}
	return "", false
}

func levelsUnder(prefix, topic string) []string {
	if rest, ok := strings.CutPrefix(topic, prefix+"/"); ok {
		return strings.Split(rest, "/")
	}
	return nil
}

// escape makes a name one level of a topic. As in a URL, %XX stands for each byte of a
// character that MQTT forbids or reserves, or that would act in a page or a terminal.
func escape(name string) string {
	return encode(name, '%', func(r rune) bool {
		return strconv.IsPrint(r) && r != utf8.RuneError && !strings.ContainsRune("/#+%$\"'`\\<>&", r)
	})
}

// unescape takes a level that is not well escaped, such as "load %", as the name itself.
func unescape(level string) string {
	if name, err := url.PathUnescape(level); err == nil {
		return name
	}
	return level
}

// identifier spells a name in the letters, digits, _ and - that Home Assistant allows in
// an id. A - is always followed by two hex digits.
func identifier(name string) string {
	return encode(name, '-', func(r rune) bool {
		return r == '_' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
	})
}

// nameOf reverses identifier.
func nameOf(id string) string { return unescape(strings.ReplaceAll(id, "-", "%")) }

// encode writes each byte of a character that is not plain as the mark and two hex digits.
func encode(s string, mark byte, plain func(rune) bool) string {
	out := make([]byte, 0, 64)
	for s != "" {
		r, n := utf8.DecodeRuneInString(s)
		if plain(r) {
			out = append(out, s[:n]...)
		} else {
			for i := range n {
				out = append(append(out, mark), fmt.Sprintf("%02X", s[i])...)
			}
		}
		s = s[n:]
	}
	return string(out)
}
