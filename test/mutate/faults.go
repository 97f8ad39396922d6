package main

// fault replaces sound, which must occur once in file, with faulty. The test
// must then fail with the message.
type fault struct {
	name                string
	file, sound, faulty string
	test                test
	message             string
}

type test struct{ pkg, name string }

var simulator = test{"linux/internal/sim", "TestSeeds"}

var faults = []fault{
	{
		"the deadline's >= made >",
		"core/machine.go", "now >= sl.deadline", "now > sl.deadline",
		test{"core", "TestVector03ReplyAtTheDeadline"}, "a reply at the deadline is late",
	},
	{
		"the generation check dropped",
		"core/machine.go", " && sl.generation == t.Generation", "",
		test{"core", "TestVector12OldGenerationOrInstanceIsStale"}, "a reply of the old generation is stale",
	},
	{
		"the callback run before the ending is recorded",
		"linux/internal/owner/device.go", "d.publish()\n\t\tif recovering", "defer d.publish()\n\t\tif recovering",
		simulator, "a callback ran before its event was in the books",
	},
	{
		"the payload not copied",
		"core/slots.go", "int32(copy(buf, c.Payload))", "int32(len(c.Payload))",
		test{"core", "TestVector11CallerOverwritesItsBuffer"}, "the device gets the original bytes",
	},
	{
		"an early timer not armed again",
		"linux/internal/owner/loop.go", "l.timers.next() <= now;", "l.timers.next() <= now || len(l.timers) > 0 && len(l.visited) == 0 && heap.Pop(&l.timers) != nil;",
		simulator, "the owner sleeps past its deadline",
	},
	{
		"stop not draining the ingress",
		"core/lifecycle.go", " && m.Ledger().Pending == 0", "",
		test{"core", "TestStopWaitsForThePendingTickets"}, "a stop drains the ingress",
	},
	{
		"the hold skipped",
		"linux/internal/link/flights.go", "l.hold(u, now)", "l.release(u)",
		simulator, "written to a unit that is held",
	},
	{
		"a wire id reused while owed",
		"linux/internal/link/ids.go", " || w.isOut(w.next)", "",
		test{"linux/internal/link", "TestOwedIDIsSkippedWhenTheIDsComeRound"}, "neither 0 nor an id that is owed is used",
	},
	{
		"the quota one too wide",
		"core/machine.go", "len(m.live) == m.quota", "len(m.live) > m.quota",
		test{"core", "TestWalkEveryOrder"}, "an event that is not owed",
	},
	{
		"a written command not marked as sent",
		"linux/internal/link/write.go", "MarkSent(t, true)", "MarkSent(t, false)",
		simulator, "MaybeSent is wrongly false",
	},
	{
		"an untouched command left marked as sent",
		"linux/internal/link/wrote.go", "MarkSent(f.ticket, false)", "MarkSent(f.ticket, true)",
		simulator, "MaybeSent is wrongly true",
	},
	{
		"input not drained before a request without an id",
		"linux/internal/link/write.go", "l.drained || !l.holds", "true",
		simulator, "completed with another's reply",
	},
	{
		"a reply timeout judged with input unread",
		"linux/internal/link/flights.go", "known := l.settledAt", "known := now",
		simulator, "timed out though its reply had arrived",
	},
	{
		"the window one too wide",
		"linux/internal/link/write.go", "len(l.flying) < l.Window", "len(l.flying) <= l.Window",
		simulator, "written beyond the window",
	},
	{
		"a request that was cut off keeping the wire",
		"linux/internal/link/connection.go", "!f.writing || l.depart(f, now)", "true",
		simulator, "never ends",
	},
	{
		"a wake-up lost",
		"linux/internal/owner/loop.go", "l.backend.Wake()", "",
		simulator, "queued without waking the owner",
	},
}
