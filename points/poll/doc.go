//go:build linux

// Package poll keeps the points of Modbus devices fresh, and writes them. A value is
// right, or it is marked as not good.
//
// A [Poller] serves any number of devices, on links that the caller opens and may use
// for other things too. It has one goroutine, for its timer; replies are decoded in the
// driver's callbacks. Take the latest values with [Device.Readings], or follow them with
// [Poller.Updates]. Neither can stall a loop, and a steady poll allocates nothing.
//
// The poller plans its reads with a [points.Planner], and finds out by trial which reads a
// device refuses. On a link that cannot keep up, all periods stretch in proportion.
//
// Every method may be called from any goroutine.
package poll
