//go:build linux

package values

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/points/poll"
)

func TestUsualNamesAndUnitsHaveNoApostropheInCSV(t *testing.T) {
	for text, guard := range map[string]string{
		"%": "", "% RH": "", "°C": "", "103.W": "", "203_2.A": "", "160.module.1.DCW": "", "1.SN": "", "103.Evt1": "",
		"%5": "'", "103.E5": "'", "1.Mar": "'", "1.5": "'", "=1.W": "'", "5%": "'",
	} {
		cells := csvCells(&poll.Reading{Point: &points.Point{Name: text, Unit: text}})
		assert.Equal(t, guard+text, cells[2])
		assert.Equal(t, guard+text, cells[5])
	}
}
