// Package sunspec finds the models that a SunSpec device has, and makes their map.
//
// A point is named MODEL.POINT, as in 103.W, and one in a repeating group
// MODEL.GROUP.N.POINT, as in 160.module.1.DCW. The second model 103 of a device is 103_2.
package sunspec

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

// Reader reads one unit's holding registers, as a [modbus.Client] does.
type Reader interface {
	ReadHolding(ctx context.Context, address uint16, dst []uint16) error
}

// ErrNotFound means that a device answers, but has no SunSpec marker.
var ErrNotFound = errors.New("no SunSpec marker at holding:40000, holding:0 or holding:50000")

// Model is one of the models that a device has.
type Model struct {
	ID    uint16
	Name  string       // with which its points' names begin: "103", or "103_2"
	Range points.Range // its registers, from the ID on
	Known bool         // whether there is a layout for it; if not, it has no points

	// Notes say which points of the layout are missing from the map or changed, and why.
	Notes []string
}

const (
	headerSize = 2 // a model's ID and its length
	endID      = 0xffff
	tableSize  = math.MaxUint16 + 1

	// maxModels bounds the walk through registers that only look like models.
	maxModels = 512
)

// Discover finds the marker, walks the models, and returns their map and a list of them.
// It takes about one read for each model. Layouts may be nil, for those built in.
//
// The walk ends at the end marker, or where the device has no more registers. A fault of
// the link is an error, and never gives a shorter map. The models' headers are reserved
// in the map, so no planned read goes from one model into the next.
func Discover(ctx context.Context, r Reader, layouts *Layouts) (*points.Map, []Model, error) {
	d, err := findMarker(ctx, r)
	if err != nil {
		return nil, nil, err
	}
	models, err := d.walk(ctx)
	if err != nil {
		return nil, nil, err
	}
	var all []points.Point
	for i := range models {
		model := &models[i]
		all = append(all, points.Point{Address: model.Range.Start, Length: headerSize, Access: points.Reserved})
		layout := layouts.find(model.ID)
		if model.Known = layout != nil; !model.Known {
			continue
		}
		own, err := expand(ctx, d, model, layout)
		if err != nil {
			return nil, nil, fmt.Errorf("SunSpec model %s: %w", model.Name, err)
		}
		all = append(all, own...)
	}
	m, err := points.NewMap(all)
	if err != nil {
		return nil, nil, fmt.Errorf("SunSpec layout: %w", err)
	}
	if client, ok := r.(modbus.Client); ok {
		if err := m.CheckRegisterSize(client); err != nil {
			return nil, nil, err
		}
	}
	return m, models, nil
}

// walk follows the chain of headers.
func (d device) walk(ctx context.Context) (models []Model, err error) {
	seen := map[uint16]int{}
	for at := d.base + len(marker); at+headerSize <= tableSize; {
		var header [headerSize]uint16
		exists, err := d.read(ctx, at, header[:])
		id, size := header[0], headerSize+int(header[1])
		switch {
		case err != nil:
			return nil, err
		case !exists || id == endID || id == 0: // some devices end with zeros, or with nothing
			if len(models) == 0 {
				return nil, fmt.Errorf("the SunSpec marker at %v has no model after it", holding(d.base))
			}
			return models, nil
		case at+size > tableSize:
			return nil, fmt.Errorf("SunSpec model %d at %v has a length of %d, which runs past address 65535", id, holding(at), header[1])
		case len(models) == maxModels:
			return nil, fmt.Errorf("the device has over %d SunSpec models, which is the limit", maxModels)
		}
		name := strconv.Itoa(int(id))
		if seen[id]++; seen[id] > 1 {
			name += "_" + strconv.Itoa(seen[id])
		}
		models = append(models, Model{ID: id, Name: name, Range: points.Range{Start: holding(at), Count: size}})
		at += size
	}
	return models, nil
}

func holding(offset int) modbus.Address {
	return modbus.Address{Table: modbus.Holding, Offset: uint16(offset)}
}
