// Package replies proves which request a reply answers, on a link where no id can be
// trusted to say so. It has no I/O and no clock: an [Account] is told what was written
// and what came, and returns what to do.
//
// # The rule
//
// A unit is assumed to answer in the order in which it was asked, and to answer a
// request at most once. It may be late by any time, and may drop anything.
//
// An account lists the requests that may still be answered, oldest first, each by the
// [proto.Shape] of its reply. Time removes none. A reply strikes out the earliest
// request that it fits, and all before that. Its true request is that one or a later
// one, so whatever the unit may still answer stays in the list. A reply that fits
// nothing in the list, and fits the request on the wire, is therefore proved.
//
// A command is blocked while its reply would fit something in the list. A fence goes
// first: a harmless request whose reply looks different, and so strikes out the
// command's look-alikes. The same fence is repeated through an outage, and another is
// kept in reserve. As in the alternating-bit protocol, two shapes are then enough for
// any number of losses.
//
// # What a fence's reply looks like
//
// That is believed only once it has been seen. Until then a fence is listed with a
// loose shape, which the replies to commands fit too. A [proto.Shaper] foretells the
// shape, and one such reply confirms it. The answer to a [proto.Fencer]'s query is
// learnt from equal replies in a row: more than the other owed requests could explain,
// and to at least two sendings.
//
// # Where no fence works
//
// A unit that ignores a fence looks absent, so a blocked command is let through now and
// then. If that gets a reply, the fence is set aside for this incident and another is
// tried. When the unit replies and no fence is left, the account rests: it waits until
// the unit has been quiet for longer than it has been seen to take, and then forgives
// the list. That is the only step that can be wrong. It is never taken for a unit that
// has answered fences of two shapes.
//
// Input that may read as any number of replies, such as a greeting or the rest of a cut
// reply, is listed as junk. Only the answer to a fence gets past it.
//
// # On a bus with sure fences
//
// Where some replies name no unit, all units share one account, and an absent unit blocks the
// commands of the others. Fencing each command would only add to the list, and where a command
// selects the device that is to answer, no fence can even reach that device first. So there a
// blocked command goes unfenced. A reply to it proves nothing, but shows that a unit is there,
// and that unit is then sent the one fence that all units answer, until the command is no longer
// blocked. Nothing is learnt, and the account rests only after maxSpent answers in a row.
//
// An incident lasts from the first request that enters the list until the list is empty.
package replies
