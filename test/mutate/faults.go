package main

// fault replaces sound, which must occur once in file, with faulty. The test
// must then fail with the message.
type fault struct {
	name                string
	file, sound, faulty string
	test                test
	message             string
}

type test struct {
	pkg, name string
	subtests  string // a pattern that selects some, to save time
}

// The folders of the link, and of its proof of replies.
const (
	link    = "linux/internal/link/"
	replies = link + "replies/"
)

var (
	simulator = test{pkg: "linux/internal/sim", name: "TestSeeds"}
	vectors   = test{pkg: "core", name: "TestVectors"}

	movingModels = test{"points/sunspec", "TestNoValueOrWriteIsAnothersWhileModelsMove", "seed_[0-3]$"}
)

func in(pkg, name string) test { return test{pkg: pkg, name: name} }

func transcript(name string) test { return in(link, name) }

func scene(name string) test { return in(simulator.pkg, name) }

// walk is the exhaustive walk, for the devices that match.
func walk(devices string) test { return test{replies, "TestWalk", devices} }

var faults = []fault{
	{
		"the deadline's >= made >",
		"core/live.go", "now >= c.slot.deadline", "now > c.slot.deadline",
		vectors, "a reply at the deadline is late",
	},
	{
		"the generation check dropped",
		"core/machine.go", " && c.slot.generation == t.Generation", "",
		vectors, "a reply of the old generation is stale",
	},
	{
		"the callback run before the ending is recorded",
		"linux/internal/owner/device.go", "d.publish(mail.Events)", "defer d.publish(nil)",
		simulator, "a callback ran before its event was in the books",
	},
	{
		"the payload not copied",
		"core/room.go", "int32(copy(data, c.Payload))", "int32(len(c.Payload))",
		vectors, "the device gets the original bytes",
	},
	{
		"an early timer not armed again",
		"linux/internal/owner/loop.go", "l.timers.next() <= now {", "l.timers.next() <= now || len(l.timers) > 0 && len(l.visited) == 0 && heap.Pop(&l.timers) != nil {",
		simulator, "the owner sleeps past its deadline",
	},
	{
		"stop not draining the ingress",
		"core/lifecycle.go", " && !m.Pending()", "",
		in("core", "TestStopWaitsForThePendingTickets"), "a stop drains the ingress",
	},
	{
		"the hold skipped",
		replies + "account.go", "if a.book.Holds {", "if false {",
		simulator, "written to a unit that is held",
	},
	{
		"a wire id reused while owed",
		link + "ids.go", "w.skip = append(w.skip, o.id)", "_ = o",
		transcript("TestOwedIDIsSkippedWhenTheIDsComeRound"), "neither 0 nor an id that is owed is used",
	},
	{
		"the quota one too wide",
		"core/admit.go", "m.live.count == m.quota, sl.sequence == 0 && m.live.count >= m.ordinary", "m.live.count > m.quota",
		in("core", "TestWalkEveryOrder"), "an event that is not owed",
	},
	{
		"a written command not marked as sent",
		link + "link_write.go", "c.MarkSent(f.id)", "c.MarkUnsent()",
		simulator, "MaybeSent is wrongly false",
	},
	{
		"an untouched command left marked as sent",
		link + "link_wrote.go", "c.MarkUnsent()", "c.MarkSent(0)",
		simulator, "MaybeSent is wrongly true",
	},
	{
		"input not drained before a request without an id",
		link + "link_write.go", "l.drained || !l.rules.ordered", "true",
		simulator, "completed with another's reply",
	},
	{
		"a request written while a record is partly received",
		link + "link_write.go", "return l.input.partial && ", "return false && ",
		in("test/field", "TestRecordThatBeganBeforeARequestIsNotItsReply"), "the record is not the reply",
	},
	{
		"a reply timeout judged with input unread",
		link + "link_timers.go", "known := l.input.caughtUpAt", "known := now",
		simulator, "timed out though its reply had arrived",
	},
	{
		"the window one too wide",
		link + "link_write.go", "l.window.len() >= l.rules.Window", "l.window.len() >= l.rules.Window+min(l.rules.Window-1, 1)",
		simulator, "written beyond the window",
	},
	{
		"the bus used while a closed connection's reply may be on it",
		link + "link_connect.go", "l.pacer.Pause(now, time.Duration(timeoutAt-now))", "",
		simulator, "written beyond the window",
	},
	{
		"a wake-up lost",
		"linux/internal/owner/post.go", "l.backend.Wake()", "",
		simulator, "queued without waking the owner",
	},
	{
		"what is owed forgotten when a hold ends",
		replies + "account.go", "\tforgiven = a.state == Resting\n", "\tforgiven = a.state == Resting\n\tif a.state == Held {\n\t\ta.settle()\n\t}\n",
		scene("TestNetworkStallsInTheMiddleOfALine"), "completed with another's reply",
	},
	{
		"what is owed forgotten in an unplugging",
		link + "link_reopen.go", "l.accounts.all[i].Release()", "l.accounts.all[i].Forget()",
		simulator, "completed with another's reply",
	},
	{
		"a reply striking out the latest request that it fits",
		replies + "owed.go", "r.First < first.First", "r.First > first.First",
		walk("modbus/read=data,part=data,other=data,converter=false"), "a wrong reply was proved",
	},
	{
		"a run losing its count",
		replies + "owed.go", "r.Count += other.Count", "r.Count = 1",
		in(replies, "TestLongBacklogGivesNoWrongReply"), "a wrong reply was proved",
	},
	{
		"a converter's report striking out its request",
		replies + "reply.go", "\ta.leaveOwed(now)\n\ta.Hold(now)\n\treturn verdict", "\ta.state = Idle\n\treturn verdict",
		walk("modbus/read=data,part=data,other=data,converter=true"), "a wrong reply was proved",
	},
	{
		"a fence's shape believed before it is seen",
		replies + "fences.go", "Fits: b.loose(own)", "Fits: own",
		walk("modbus/read=data,part=fixed,other=data,converter=false"), "a wrong reply was proved",
	},
	{
		"no wariness after an exception that proved nothing",
		replies + "wait.go", "d.Wary = union(d.Wary, shape)", "",
		scene("TestRefusedReadsOfTwoLengthsGetTheirExceptionsAfterALoss"), "the exceptions are proved again",
	},
	{
		"a query's answer learnt from one reply",
		replies + "queries.go", "t.sendings < needed || t.replies <= d.countOthers(last.look.Fence)", "needed < 0",
		walk("scpi/first=data,second=data"), "a wrong reply was proved",
	},
	{
		"a unit forgiven though it has answered two fences",
		replies + "plan.go", "len(d.fences.known) >= 2", "false",
		scene("TestUnitThatHasAnsweredTwoFencesIsNeverForgiven"), "it is never forgiven",
	},
	{
		"a blocked command never let through",
		replies + "plan.go", "d.outOfPatience(d.fences.lastKnown())", "false",
		walk("scpi/first=silence,second=silence"), "service did not resume",
	},
	{
		"a doubtful reply delivered",
		link + "link_prove.go", "l.failDoubtful(a, m, leftAt, now)", "l.deliver(a.unit, t, m, leftAt, now)",
		simulator, "completed with another's reply",
	},
	{
		"no fence on Modbus TCP",
		link + "config.go", "r.Window == 1 && isShaped(r)", "false",
		simulator, "completed with another's reply",
	},
	{
		"a fence that is a write",
		"proto/modbus/fence.go", "function = otherRead[function]", "function = mbwire.WriteRegister",
		simulator, "nor a harmless fence",
	},
	{
		"a fence that is the blocked read itself",
		replies + "fences.go", "slices.Equal(f.payload, d.blocked.payload) || ", "",
		simulator, "written twice",
	},
	{
		"a command marked as sent for its fence",
		link + "link_fence.go", "case replies.SendFence:", "case replies.SendFence:\n\t\tcommand.MarkSent(0)",
		simulator, "MaybeSent is wrongly true",
	},
	{
		"every unit taken to answer twice",
		replies + "reply.go", "if a.trust == answersTwice {", "if a.trust != pastFencing {",
		simulator, "a fence on a healthy link",
	},
	{
		"no read to find an adapter's echo",
		link + "link_fence.go", "return l.mirrors(c.Payload, c.Unit) && ", "return false && ",
		simulator, "completed with another's reply",
	},
	{
		"no greeting expected",
		link + "link_connect.go", "l.expectGreeting(now)", "",
		transcript("TestGreetingIsSettledByAFence"), "the transcript",
	},
	{
		"a rest in place of a fence",
		replies + "plan.go", "return a.unblock(c.Timeout, now)", "a.rest(c.Timeout, now)\n\treturn Rest",
		scene("TestBacklogFromAClosedConnectionIsPartlyHandedOver"), "after forgiving a device that answers fences",
	},
	{
		"a command completed though its body was withheld",
		link + "link_write.go", "a.aborted = r.Body != nil", "",
		transcript("TestBodyFollowsOnlyAPromptThatMustBeItsOwn"), "the transcript",
	},
	{
		"an unacknowledged request left to be delivered later",
		link + "delivery.go", "d.checks[0].end > d.confirmed", "false",
		transcript("TestUnacknowledgedRequestResetsTheConnectionAndStaysOwed"), "the transcript",
	},
	{
		"the rest of a broken reply counted as replies",
		link + "link_prove.go", "\ta.InputLost(now)\n", "",
		transcript("TestRestOfADamagedReplyIsNotCounted"), "the transcript",
	},
	{
		"a dead unit refused for the sake of one that never answered",
		link + "health/health.go", " && u.answeredAt > 0", "",
		transcript("TestDeadUnitIsServedIfThatHarmsNoUnitInUse"), "the transcript",
	},
	{
		"the link reopened while a live unit is untried",
		link + "health/health.go", " && !untried", "",
		transcript("TestLinkIsNotReopenedWhileAUnitInUseIsUntried"), "the transcript",
	},
	{
		"the short path taken with a unit in doubt",
		link + "link_short.go", "book.Counts.InDoubt == 0 && ", "",
		scene("TestShortPathChangesNothing"), "the short path changes seed",
	},
	{
		"a reply that began before its request taken on the short path",
		link + "link_short.go", "l.rules.ordered && !l.drained", "false",
		simulator, "completed with another's reply",
	},
	{
		"a reply with another id taken on the short path",
		link + "link_short.go", " || !l.matcher.names(m, &f.ticket, f.id)", "",
		simulator, "completed with another's reply",
	},
	{
		"a callback told of an acceptance that is not in the books",
		"linux/internal/owner/deliver.go", "d.publishAccepted()", "",
		simulator, "a callback ran before its event was in the books",
	},
	{
		"an urgent command's reply left to the latency budget",
		"linux/internal/owner/budget.go", "b.urgent > 0", "false",
		in("linux/internal/owner", "TestBudgetIsSuspendedWhileAnUrgentCommandLives"), "nor its own is gathered",
	},
	// The C files are named by the links through which the Go tests compile them.
	{
		"the C deadline's >= made >",
		"internal/testrtos/machine.c", "now >= slot->deadline", "now > slot->deadline",
		in("test/freertos", "TestVectorsInC"), "a reply at the deadline is late",
	},
	{
		"the C link's list emptied when a hold ends",
		"internal/testrtos/link_rtu.c", "link->now >= a->until) {", "link->now >= a->until) { devsdk_proof_settle(a);",
		transcript("TestCLinkAgrees"), "the C link differs",
	},
	{
		"the C link's debts forgotten with an account",
		"internal/testrtos/accounts.c", "marks |= OWES;", "",
		in("test/freertos", "TestOnlyTheRuleOfTimeCanGiveAWrongReplyAndServiceResumes"), "the request whose reply was delivered",
	},
	{
		"a header not compared with a read",
		"points/poll/held.go", "within && !l.Stands(b)", "false",
		movingModels, "has another point's value",
	},
	{
		"a header not compared before a write",
		"points/poll/unit_reader.go", " || err == nil && !l.Stands(b)", " || b.Registers == nil",
		in("points/poll", "TestWithoutRemapMovedPointsAreNeitherGoodNorWritten"), "Not equal",
	},
	{
		"a gap crossed after a trial that showed nothing",
		"points/poll/slip.go", "!slices.Contains(ruledOut, false)", "true",
		in("points/poll", "TestZerosProveNoGap"), "r3 is 4",
	},
}
