#!/bin/sh
# man.sh BINARY DIR writes a manual page for devsdk and for each of its commands,
# from what the binary says to --help. SOURCE_DATE_EPOCH gives their date.
# help2man would run the examples together, and flatten the YAML of serve.
set -eu
binary=$1
dir=$2
date=$(date -u -d "@$SOURCE_DATE_EPOCH" +%F)

# roff turns help into sections. In help, a line that is not indented is prose or
# a heading, and an indented one is a flag, a command or text to show as it is.
roff() {
	sed -e 's/\\/\\e/g' -e 's/-/\\-/g' -e "s/'/\\\\(aq/g" -e 's/^\./\\\&./' | awk '
		function section(name) { current = name; print ".SH " name }
		BEGIN { section("DESCRIPTION") }
		verbatim && !/^ / { print ".EE"; verbatim = 0 }
		/^Use "devsdk/ { next }
		/^Usage:$/ { section("USAGE"); next }
		/^Flags:$/ { section("OPTIONS"); next }
		/^Available Commands:$/ { section("COMMANDS"); next }
		/^[A-Z][A-Za-z ]*:$/ && current != "DESCRIPTION" { section(toupper(substr($0, 1, length - 1))); next }
		/^$/ { print ".PP"; next }
		/^ / && current ~ /OPTIONS|FLAGS|COMMANDS/ {
			sub(/^ +/, "")
			sub(/  +/, "\\fR\n\\\\\\&")
			print ".TP\n\\fB" $0
			next
		}
		/^ / && !verbatim { print ".EX"; verbatim = 1 }
		{ print }'
}

# page COMMAND SUMMARY RELATED, where devsdk itself has no COMMAND.
page() {
	name=devsdk${1:+-$1}
	help=$("$binary" $1 --help)
	{
		echo ".TH $(echo "$name" | tr a-z A-Z) 1 $date devsdk"
		# A flag that is hyphenated at the end of a line cannot be copied.
		printf '.nr HY 0\n.nh\n.ad l\n.SH NAME\n%s \\- %s\n' "$name" "$2"
		printf '%s\n' "$help" | roff
		printf '.SH SEE ALSO\n%s\n.PP\n' "$3"
		echo "The whole manual begins at /usr/share/doc/devsdk/README.md"
	} | gzip -9n >"$dir/$name.1.gz"
}

mkdir -p "$dir"
# Completion lists each command with a tab and its summary.
commands=$("$binary" __complete '' 2>/dev/null | grep -v -e '^:' -e '^help')
echo "$commands" | while read -r command summary; do
	page "$command" "$summary" 'devsdk(1)'
done
page '' 'Command devices over serial ports and sockets' "$(echo "$commands" | sed -e 's/\(\S*\).*/devsdk-\1(1),/' -e '$s/,$//')"
