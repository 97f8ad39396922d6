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
		"linux/internal/link/link_reply.go", "case a.waiting():\n\t\tl.hold(a, now)", "case a.waiting():\n\t\tl.release(a)",
		simulator, "written to a unit that is held",
	},
	{
		"a wire id reused while owed",
		"linux/internal/link/ids.go", " || w.used(w.next)", "",
		test{"linux/internal/link", "TestOwedIDIsSkippedWhenTheIDsComeRound"}, "neither 0 nor an id that is owed is used",
	},
	{
		"the quota one too wide",
		"core/machine.go", "len(m.live) == m.quota", "len(m.live) > m.quota",
		test{"core", "TestWalkEveryOrder"}, "an event that is not owed",
	},
	{
		"a written command not marked as sent",
		"linux/internal/link/link_write.go", "MarkSent(t, true)", "MarkSent(t, false)",
		simulator, "MaybeSent is wrongly false",
	},
	{
		"an untouched command left marked as sent",
		"linux/internal/link/link_wrote.go", "MarkSent(f.ticket, false)", "MarkSent(f.ticket, true)",
		simulator, "MaybeSent is wrongly true",
	},
	{
		"input not drained before a request without an id",
		"linux/internal/link/link_write.go", "l.drained || !l.rules.ordered", "true",
		simulator, "completed with another's reply",
	},
	{
		"a reply timeout judged with input unread",
		"linux/internal/link/link_timers.go", "known := l.input.caughtUpAt", "known := now",
		simulator, "timed out though its reply had arrived",
	},
	{
		"the window one too wide",
		"linux/internal/link/link_write.go", "l.window.len() >= l.rules.Window", "l.window.len() > l.rules.Window",
		simulator, "written beyond the window",
	},
	{
		"a request that was cut off keeping the wire",
		"linux/internal/link/link_connect.go", "f.stage == stageSent || l.markSent(f, now)", "true",
		simulator, "never ends",
	},
	{
		"a wake-up lost",
		"linux/internal/owner/loop.go", "l.backend.Wake()", "",
		simulator, "queued without waking the owner",
	},
}
