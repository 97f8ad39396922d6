//go:build linux

// Package poll keeps the points of devices fresh, and writes them. A value is right, or it
// is marked as not good. A device is a Modbus unit, or any other [Source] of values.
//
// A [Poller] serves any number of devices, on links that the caller opens and may use
// for other things too. It has one goroutine, for its timer, and one for each call of a
// source. Take the latest values with [Device.Readings], or follow them with
// [Poller.Updates]. Neither can stall a loop. On a link that cannot keep up, all periods
// stretch in proportion.
//
// For a Modbus unit the poller plans its reads with a [points.Planner], and finds out by trial
// which of them it refuses. Replies are decoded in the driver's callbacks, and a steady poll
// allocates nothing.
//
// Every method may be called from any goroutine.
package poll
