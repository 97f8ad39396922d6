// Package mbus reads wired M-Bus meters (EN 13757-2 and -3), through a level converter on a
// serial port or behind a socket.
//
// Open a device with [Protocol], and use a [Reader] for a meter's telegrams. [Search] finds the
// meters of a bus by secondary address, and [Identify] says which one is at an [Address].
// None of them sends anything that changes what a meter stores.
package mbus
