// Package line speaks to devices that talk in lines of text: [Plain] for any
// such device, [SCPI] for instruments and [AT] for modems. The zero value of
// each works.
//
// A command's payload is a line without its terminator, and so is a reply. A
// reply of several lines has "\n" between them and ends with its final line.
// [AT.Lines] and [AT.Data] take a modem's reply apart; [AppendBlock] and
// [ParseBlock] handle an instrument's binary data. A [Client] sends text.
//
// Lines carry no id, so one command is on the wire at a time, and a command
// that times out is followed by a hold. The driver then counts the replies
// that are still owed, and a device's echo helps it to tell them apart.
package line
