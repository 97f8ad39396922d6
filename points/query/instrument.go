//go:build linux

package query

import (
	"errors"
	"fmt"
	"strings"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/linux"
	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/proto"
	"github.com/devsdk/devsdk/proto/line"
)

// Instrument describes a device on a link that speaks [line.SCPI], [line.AT] or [line.Plain].
type Instrument struct {
	// Map has its points, each with a [points.Point.Query] or only a formula.
	Map *points.Map
}

// NewSource returns the source for [poll.Config], which is also a [poll.Writer]. With a nil
// link it can only give its points. If [Instrument.Check] fails for the link, nothing is ever
// sent, and each read and write fails with that error.
func (in Instrument) NewSource(link *linux.Device) poll.Source {
	s := &source{m: in.Map, link: link, unusable: errNoLink}
	if link != nil {
		s.unusable = in.Check(link.Protocol())
	}
	if s.unusable == nil {
		s.prepare()
	}
	return s
}

var errNoLink = fmt.Errorf("%w: an instrument needs a link", core.ErrInvalid)

// Check returns why the map cannot be used on a link with this protocol, or nil. It needs no
// open link. The error wraps [core.ErrInvalid], and a [*points.PointError] if one point is at fault.
func (in Instrument) Check(p proto.Protocol) error {
	switch {
	case in.Map == nil:
		return fmt.Errorf("%w: there is no map", core.ErrInvalid)
	case !in.Map.HasQueries():
		return fmt.Errorf("%w: the map has no queries, which an instrument needs in place of addresses", core.ErrInvalid)
	case dialectOf(p) == nil:
		return fmt.Errorf("%w: the map has queries, so the link must speak SCPI, AT or plain lines, and not %T", core.ErrInvalid, p)
	}
	for i, point := range in.Map.All() {
		field, err := "query", checkQuery(p, point)
		if err == nil {
			field, err = "set", checkSet(p, point)
		}
		if err == nil {
			continue
		}
		fault := &points.PointError{Index: i, Name: point.Name, Field: field, Err: err}
		if errors.Is(err, core.ErrInvalid) {
			return fault
		}
		return fmt.Errorf("%w: %w", core.ErrInvalid, fault)
	}
	return nil
}

func checkQuery(p proto.Protocol, point *points.Point) error {
	if point.Query == "" {
		return nil
	}
	answered, err := checkCommand(p, point.Query)
	if err == nil && !answered {
		return fmt.Errorf("%.40q has no question mark, so no reply would come", point.Query)
	}
	return err
}

func checkSet(p proto.Protocol, point *points.Point) error {
	if point.Set == "" {
		return nil
	}
	answered, err := checkCommand(p, strings.Replace(point.Set, points.Placeholder, "0", 1))
	if err != nil {
		return err
	}
	switch proto.Underlying(p).(type) {
	case line.SCPI:
		if answered {
			return fmt.Errorf("%.40q has a query in it; to wait for the instrument, end it with ;*WAI", point.Set)
		}
	case line.AT:
		if point.Type == points.String && !takesParameters(point.Set) {
			return fmt.Errorf("a modem would take a text in %.40q for further commands; it must follow the = of a command such as AT+NAME=", point.Set)
		}
	}
	return nil
}

// checkCommand also reports whether a reply will come.
func checkCommand(p proto.Protocol, command string) (answered bool, err error) {
	answered, err = p.Check(core.Command{Payload: []byte(command)})
	// An instrument may end a command at either, whatever the link's terminator is.
	if err == nil && strings.ContainsAny(command, "\r\n") {
		err = fmt.Errorf("%.40q has a line ending in it, and so may be two commands", command)
	}
	return answered, err
}

// takesParameters reports whether the value goes in an extended command, which only a semicolon
// ends. Basic ones, such as S0=1 and Z, follow each other with nothing between.
func takesParameters(set string) bool {
	before, _, _ := strings.Cut(set, points.Placeholder)
	name, _, assigns := strings.Cut(before[strings.LastIndexByte(before, ';')+1:], "=")
	return assigns && strings.ContainsAny(name, nameMarks)
}
