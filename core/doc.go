// Package core is the driver's vocabulary and the keeper of its promise: every
// command gets exactly one ending.
//
// Most programs need only the vocabulary: [Command], [Ticket], [Event],
// [Receiver] and the errors. [Slots] and [Machine] are what a runtime is built
// on. Any goroutine queues a command in the Slots; one goroutine, the owner,
// feeds the Machine with what happened and the time, and delivers the events
// that it leaves in an [Outbox]. The package has no clock, starts no goroutine
// and makes no system call.
package core
