package sunspec

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/devsdk/devsdk/core"
	"github.com/devsdk/devsdk/points/internal/spacing"
	"github.com/devsdk/devsdk/proto/modbus"
)

// marker is "SunS".
var marker = [2]uint16{0x5375, 0x6e53}

// bases are where the marker may be, the most likely first.
var bases = []int{40000, 0, 50000}

// patientReader waits for a device that answers that it is busy.
type patientReader struct {
	Reader
	spacing spacing.Spacing
}

func (r *patientReader) ReadHolding(ctx context.Context, address uint16, dst []uint16) error {
	return r.spacing.Read(ctx, func() error { return r.Reader.ReadHolding(ctx, address, dst) })
}

// device is a unit whose marker has been found. The marker is a read that is known to
// work, by which a register that is missing can be told from a link that is failing.
type device struct {
	Reader
	base int
}

func findMarker(ctx context.Context, r Reader, bases []int) (device, error) {
	tries := slices.Clone(bases)
	for i := 0; i < len(tries); i++ {
		switch found, err := hasMarker(ctx, r, tries[i]); {
		case found:
			return device{r, tries[i]}, nil
		case isUnclear(err) && i < len(bases):
			// The reply may just have been lost, so try again at the end, unless no base gets one.
			tries = append(tries, tries[i])
			if len(tries) == 2*len(bases) {
				return device{}, fmt.Errorf("looking for the SunSpec marker: %w", err)
			}
		case err != nil && !isRefusal(err) && !isUnclear(err):
			return device{}, fmt.Errorf("looking for the SunSpec marker at %v: %w", holding(tries[i]), err)
		}
	}
	return device{}, ErrNotFound
}

func hasMarker(ctx context.Context, r Reader, base int) (bool, error) {
	var got [len(marker)]uint16
	err := r.ReadHolding(ctx, uint16(base), got[:])
	return err == nil && got == marker, err
}

// isRefusal reports whether a device has said that it has no such registers.
func isRefusal(err error) bool {
	return errors.Is(err, modbus.IllegalDataAddress) || errors.Is(err, modbus.IllegalDataValue) || errors.Is(err, modbus.IllegalFunction)
}

// isUnclear reports whether an error is a passing fault on some devices, and a refusal on others.
func isUnclear(err error) bool {
	if failure, ok := errors.AsType[*core.Error](err); ok && failure.MaybeSent && errors.Is(err, core.ErrLinkDown) {
		return true // the device hung up
	}
	return errors.Is(err, core.ErrNoReply) || errors.Is(err, modbus.GatewayTargetFailed) || errors.Is(err, modbus.ServerDeviceFailure)
}

// silences is how often a read must go unanswered, each time between two good reads of
// the marker, before its registers count as missing.
const silences = 3

// read fills dst, or reports that the device has no such registers.
func (d device) read(ctx context.Context, at int, dst []uint16) (exists bool, err error) {
	for range silences {
		err := d.ReadHolding(ctx, uint16(at), dst)
		if err == nil || isRefusal(err) {
			return err == nil, nil
		}
		if isUnclear(err) {
			if answers, _ := hasMarker(ctx, d, d.base); answers {
				continue
			}
		}
		return false, fmt.Errorf("reading SunSpec registers at %v: %w", holding(at), err)
	}
	return false, nil
}
