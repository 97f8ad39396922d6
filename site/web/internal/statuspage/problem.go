//go:build linux

package statuspage

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/internal/app/advice"
	"github.com/devsdk/devsdk/points/poll"
	"github.com/devsdk/devsdk/site"
)

// maxReloadLines is how much of a failed reload's error is shown. The log has all of it.
const maxReloadLines = 20

const checkHost = "Check the device's power and wiring, and the host in `address`."

// remedies are for the usual reasons why a link is down, which come with no advice.
var remedies = map[syscall.Errno]string{
	syscall.ENOENT:       "Check that the adapter is plugged in, and the path in `address`.",
	syscall.ECONNREFUSED: "Check the port in `address`, and that Modbus is turned on in the device.",
	syscall.EHOSTUNREACH: checkHost,
	syscall.ETIMEDOUT:    checkHost,
	syscall.ENETUNREACH:  "Check this machine's network, and the host in `address`.",
}

// problem is something that a person should look at.
type problem struct {
	Level level

	// The headline is these three, as in "Link bus is down".
	Kind, Name, Trouble string

	link   *site.Link   // or nil, as for the whole site
	Device *site.Device // or nil
	Point  string       // the first of the device's points that it is about, if not all
	Outage *outage      // or nil
	cause  error        // which is worded only if the problem is shown
	Lines  []string

	linkIsDown bool
}

func reloadProblem(err error) problem {
	lines := strings.Split(strings.TrimSpace(err.Error()), "\n")
	if more := len(lines) - maxReloadLines; more > 0 {
		lines = append(lines[:maxReloadLines], fmt.Sprintf("The log has %s more.", count(more, "line")))
	}
	return problem{Level: levelBad, Kind: "The reload", Trouble: "failed",
		Lines: append(lines, "The earlier settings are still in use.")}
}

// blame makes a failed reading the cause.
func (p *problem) blame(r *poll.Reading) {
	p.cause = fmt.Errorf("%.80q: %w", r.Point.Name, r.Err)
	p.Point = r.Point.Name
}

// explained returns the problem with its cause and advice as the first of its lines.
func (p problem) explained() problem {
	if p.cause == nil {
		return p
	}
	lines := []string{advice.Keys.Describe(p.cause)}
	switch errno, hasErrno := errors.AsType[syscall.Errno](p.cause); {
	case p.link != nil && remedies[errno] != "":
		lines = append(lines, remedies[errno])
	case p.linkIsDown && !hasErrno: // as when the driver's own timer ends a connect
		lines = append(lines, checkHost)
	}
	// A dead unit's reads fail unsent, so the evidence and the advice are in its last timeout.
	if p.Device != nil && p.link != nil && errors.Is(p.cause, core.ErrDeadUnit) {
		for _, u := range p.link.Device.Snapshot().Units {
			if u.Unit == p.Device.Unit && u.LastError != nil {
				lines[0] = advice.Keys.Describe(u.LastError)
			}
		}
	}
	p.Lines = append(lines, p.Lines...)
	return p
}
