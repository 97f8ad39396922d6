// Package points gives names to the values in a Modbus device, or in an instrument that
// answers queries.
//
// A [Point] says where a value is and what its bits mean, and a [Map] is a checked list
// of them. A [Planner] chooses the reads that fetch some of them in the least time.
// [Map.Decode] turns what was read into a [Value], and [Map.Encode] turns a value into a
// checked [Write]. A value is exact, but for a float, which counts as its shortest decimal:
// the float16 -0.509765625 is -0.51. A [Formula] makes one value from several, and an
// [Evaluator] works it out.
//
// The package does no I/O, and works on any system.
package points
