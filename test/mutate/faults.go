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

var (
	simulator = test{"linux/internal/sim", "TestSeeds"}
	vectors   = test{"core", "TestVectors"}
)

func transcript(name string) test { return test{"linux/internal/link", name} }

var faults = []fault{
	{
		"the deadline's >= made >",
		"core/machine.go", "now >= sl.deadline", "now > sl.deadline",
		vectors, "a reply at the deadline is late",
	},
	{
		"the generation check dropped",
		"core/machine.go", " && sl.generation == t.Generation", "",
		vectors, "a reply of the old generation is stale",
	},
	{
		"the callback run before the ending is recorded",
		"linux/internal/owner/device.go", "d.publish()\n\t\tif recovering", "defer d.publish()\n\t\tif recovering",
		simulator, "a callback ran before its event was in the books",
	},
	{
		"the payload not copied",
		"core/slots.go", "int32(copy(buf, c.Payload))", "int32(len(c.Payload))",
		vectors, "the device gets the original bytes",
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
		"linux/internal/link/link_timers.go", "l.hold(a, now)", "l.stopWaiting(a, 0)",
		simulator, "written to a unit that is held",
	},
	{
		"a wire id reused while owed",
		"linux/internal/link/ids.go", " || w.skipUsed()", "",
		test{"linux/internal/link", "TestOwedIDIsSkippedWhenTheIDsComeRound"}, "neither 0 nor an id that is owed is used",
	},
	{
		"the quota one too wide",
		"core/machine.go", "m.live.count == m.quota,", "m.live.count > m.quota,",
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
		"a request written while a record is partly received",
		"linux/internal/link/link_write.go", "return l.input.partial && ", "return false && ",
		test{"test/field", "TestRecordThatBeganBeforeARequestIsNotItsReply"}, "the record is not the reply",
	},
	{
		"a reply timeout judged with input unread",
		"linux/internal/link/link_timers.go", "known := l.input.caughtUpAt", "known := now",
		simulator, "timed out though its reply had arrived",
	},
	{
		"the window one too wide",
		"linux/internal/link/link_write.go", "l.window.len() >= l.rules.Window", "l.window.len() >= l.rules.Window+min(l.rules.Window-1, 1)",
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
	{
		"what is owed forgotten when a hold ends",
		"linux/internal/link/link_timers.go", "l.stopWaiting(a, 0)", "l.release(a)",
		simulator, "completed with another's reply",
	},
	{
		"a hold ended by the first of several owed replies",
		"linux/internal/link/link_order.go", "\tdefault:\n\t\ta.countEarlier()", "\tdefault:\n\t\tl.release(a)",
		simulator, "completed with another's reply",
	},
	{
		"a reply in doubt believed without the wait",
		"linux/internal/link/awaited.go", "from.Add(a.patience)", "from.Add(a.patience / 8)",
		simulator, "completed with another's reply",
	},
	{
		"a reply believed in doubt not marked",
		"linux/internal/link/link_order.go", "e.Doubtful = true", "e.Doubtful = false",
		simulator, "and not marked",
	},
	{
		"what is owed forgotten in an unplugging",
		"linux/internal/link/link_reopen.go", "l.awaited.stopWaiting(a, 0)", "l.awaited.clear(a)",
		simulator, "completed with another's reply",
	},
	{
		"the count dropped as soon as it is forgiven",
		"linux/internal/link/link_order.go", "l.awaited.forgive(a, probations)", "l.awaited.clear(a)",
		transcript("TestSecondSlowAnswerLeavesNoShift"), "the transcript",
	},
	{
		"an unacknowledged request left to be delivered later",
		"linux/internal/link/delivery.go", "d.checks[0].end > d.confirmed", "false",
		transcript("TestUnacknowledgedRequestResetsTheConnectionAndStaysOwed"), "the transcript",
	},
	{
		"the rest of a broken reply counted as replies",
		"linux/internal/link/link_order.go", "a.uncounted, a.probation = true, false", "a.probation = false",
		transcript("TestBrokenReplyFailsAndLeavesTheUnitInDoubt"), "the transcript",
	},
	{
		"a dead unit refused for the sake of one that never answered",
		"linux/internal/link/health.go", " && u.replies > 0", "",
		transcript("TestDeadUnitIsServedIfThatHarmsNoUnitInUse"), "the transcript",
	},
	{
		"the link reopened while a live unit is untried",
		"linux/internal/link/health.go", " && !untried", "",
		transcript("TestLinkIsNotReopenedWhileAUnitInUseIsUntried"), "the transcript",
	},
	// The C files are named by the links through which the Go tests compile them.
	{
		"the C deadline's >= made >",
		"internal/testrtos/machine.c", "now >= slot->deadline", "now > slot->deadline",
		test{"test/freertos", "TestVectorsInC"}, "a reply at the deadline is late",
	},
	{
		"the C link's list emptied when a hold ends",
		"internal/testrtos/link_rtu.c", "link->now >= a->until) {", "link->now >= a->until) { devsdk_proof_settle(a);",
		transcript("TestCLinkAgrees"), "the C link differs",
	},
	{
		"the C link's debts forgotten with an account",
		"internal/testrtos/accounts.c", "marks |= OWES;", "",
		test{"test/freertos", "TestOnlyTheRuleOfTimeCanGiveAWrongReplyAndServiceResumes"}, "the request whose reply was delivered",
	},
}
