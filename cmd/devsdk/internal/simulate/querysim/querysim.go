//go:build linux

// Package querysim makes a loopback device that answers the queries of a map.
package querysim

import (
	"slices"
	"strings"
	"sync"

	"github.com/devsdk/devsdk/linux/loopback"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/query"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

// Start starts a SCPI, AT or plain device on which each point holds a plausible value, until it
// is set to another. It refuses a value that the map does not allow.
func Start(m *points.Map, o loopback.Options) (*loopback.Device, error) {
	if err := (query.Instrument{Map: m}).Check(o.Protocol); err != nil {
		return nil, err
	}
	var respond func(command string) loopback.Response
	switch p := proto.Underlying(o.Protocol).(type) {
	case line.SCPI:
		respond = (&instrument{memory: newMemory(m)}).respond
	case line.AT:
		respond = modem{newMemory(m)}.respond
	case line.Plain:
		respond = sensor{newMemory(m), p.Finals}.respond
	}
	var mu sync.Mutex // since connections share the memory
	o.Handler = func(r loopback.Request) loopback.Response {
		mu.Lock()
		defer mu.Unlock()
		return respond(strings.TrimSpace(string(r.Payload)))
	}
	return loopback.Start(o)
}

func say(text string) loopback.Response { return loopback.Response{Payload: []byte(text)} }

// instrument speaks SCPI.
type instrument struct {
	*memory
	errors []string
}

func (d *instrument) respond(command string) loopback.Response {
	const mostErrors = 20
	if fields := d.answer(command); fields != nil {
		return say(joinAnswers(fields, strings.Count(command, "?")))
	}
	switch strings.ToUpper(strings.TrimPrefix(command, ":")) {
	case "*IDN?":
		return loopback.Response{}
	case "SYST:VERS?":
		return say("1999.0")
	case "SYST:ERR?":
		return say(d.nextError())
	}
	switch known, taken := d.set(command); {
	case taken, len(d.errors) == mostErrors:
	case known:
		d.errors = append(d.errors, `-222,"Data out of range"`)
	case strings.Contains(command, "?"): // any other may be a setup command, which a map does not list
		d.errors = append(d.errors, `-113,"Undefined header"`)
	}
	return loopback.Response{Silent: true}
}

// joinAnswers gives each query of a line an answer, and the last all the fields that are left.
func joinAnswers(fields []string, queries int) string {
	fields = slices.Concat(fields, slices.Repeat([]string{"0"}, max(0, queries-len(fields))))
	last := max(queries, 1) - 1
	return strings.Join(append(fields[:last:last], strings.Join(fields[last:], ",")), ";")
}

func (d *instrument) nextError() string {
	if len(d.errors) == 0 {
		return `0,"No error"`
	}
	next := d.errors[0]
	d.errors = d.errors[1:]
	return next
}

// modem speaks AT.
type modem struct{ *memory }

func (d modem) respond(command string) loopback.Response {
	if fields := d.answer(command); fields != nil {
		return say(prefixOf(command) + strings.Join(fields, ",") + "\nOK")
	}
	switch known, taken := d.set(command); {
	case taken:
		return say("OK")
	case known:
		return say("ERROR")
	}
	return loopback.Response{} // such as ATE0, or a fence
}

// prefixOf returns "+CSQ: " for AT+CSQ, and nothing for a basic command such as ATI.
func prefixOf(command string) string {
	name := strings.TrimPrefix(strings.ToUpper(command), "AT")
	name = name[:strings.IndexAny(name+"?", "?=;")]
	if !strings.HasPrefix(name, "+") {
		return ""
	}
	return name + ": "
}

// sensor speaks plain lines.
type sensor struct {
	*memory
	finals []string
}

func (d sensor) respond(command string) loopback.Response {
	text := "ERR"
	if fields := d.answer(command); fields != nil {
		text = strings.Join(fields, ", ")
	} else if _, taken := d.set(command); taken {
		text = "OK"
	}
	if len(d.finals) > 0 && text != d.finals[0] {
		text += "\n" + d.finals[0]
	}
	return say(text)
}
