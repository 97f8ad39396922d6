// Package core defines commands and their events, and makes sure that every
// command gets exactly one ending.
//
// # For every program
//
// [Command], [Ticket], [Event], [Kind], [State], [Receiver] with its helpers,
// [Doer], [Error], [Diagnosis], [Advice] and the Err variables.
//
// # Only for runtimes
//
// A runtime, such as package linux, is built on [Machine], [Slots], [Config],
// [PayloadPool], [Admission], [Live], [Outbox], [Delivery], [Time] and [Never].
// A program that only talks to devices needs none of them.
//
// Any goroutine queues a command in the Slots. One goroutine, the owner, tells the
// Machine what happened and what time it is, and delivers the events that the
// Machine leaves in an Outbox. The package has no clock, starts no goroutine and
// makes no system call.
package core
