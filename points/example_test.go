package points_test

import (
	"fmt"
	"log"
	"time"

	"github.com/devsdk/devsdk/points"
	"github.com/devsdk/devsdk/proto/modbus"
)

func Example() {
	m, err := points.NewMap([]points.Point{
		{Name: "current", Address: modbus.Address{Offset: 100}, Multiplier: points.FloatValue(0.1), Unit: "A"},
		{Name: "energy", Address: modbus.Address{Offset: 102}, Type: points.Uint32, Unit: "Wh"},
	})
	if err != nil {
		log.Fatal(err)
	}
	planner := points.NewPlanner(m, points.SerialCost(9600, 11, 10*time.Millisecond), points.Limits{MaxGap: points.AnyGap})
	for _, read := range planner.Plan([]int{0, 1}) {
		fmt.Println("read", read.Range)
		reply := points.Block{Start: read.Start, Registers: []uint16{3, 0, 1, 0}}
		for _, i := range read.Points {
			v, _ := m.Decode(i, reply, points.Value{})
			fmt.Println(m.Point(i).Name, v, m.Point(i).Unit)
		}
	}
	// Output:
	// read holding:100-103
	// current 0.3 A
	// energy 65536 Wh
}

func ExampleMap_Encode() {
	m, err := points.NewMap([]points.Point{
		{Name: "limit", Type: points.Int16, Multiplier: points.FloatValue(0.1), Access: points.ReadWrite, Max: points.IntValue(100)},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, limit := range []float64{72.5, 72.54, 120} {
		w, err := m.Encode(0, points.FloatValue(limit), points.Block{})
		fmt.Println(w.Registers, err)
	}
	// Output:
	// [725] <nil>
	// [] the point cannot hold 72.54 exactly; the nearest that it can is 72.5
	// [] 120 is above the max, 100
}
