#!/bin/sh
# check.sh [deb|install|import]... tries the three ways in from outside the
# checkout: the package that dist.sh built, go install, and a module that runs
# the README's example. The last two see only what is committed. Nothing is
# installed on the machine.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
module=$(go -C "$root" list -m)
commit=$(git -C "$root" rev-parse HEAD)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
	echo "check.sh: $*" >&2
	exit 1
}

# try BINARY checks that it knows its version and drives the loopback device.
try() {
	"$1" --version | grep ' v[0-9]' || fail "$1 does not know its version"
	"$1" run --count 1000 >/dev/null
}

# outside runs go as a user who has only a git URL. Dependencies come from the
# modules that the checkout has already verified, and the new ones go to a
# cache of their own.
outside() {
	go -C "$root" mod download
	[ -d "$work/devsdk.git" ] || git clone --quiet --bare "$root" "$work/devsdk.git"
	env GOPROXY="file://$(go env GOMODCACHE)/cache/download" GOSUMDB=off GOPRIVATE="${module%/*}" \
		GOMODCACHE="$work/modules" GOBIN="$work/bin" GOFLAGS='-modcacherw -trimpath' GOWORK=off CGO_ENABLED=0 \
		GIT_ALLOW_PROTOCOL=file GIT_CONFIG_COUNT=1 \
		GIT_CONFIG_KEY_0="url.file://$work/devsdk.git.insteadOf" GIT_CONFIG_VALUE_0="https://$module" \
		go "$@"
}

check_deb() {
	set -- "$root"/dist/devsdk_*_"$(dpkg --print-architecture)".deb
	[ -f "$1" ] || fail "there is no package for this machine: run packaging/dist.sh"
	dpkg --validate-version "$(dpkg-deb --field "$1" Version)"
	dpkg-deb --info "$1" conffiles | grep -qx /etc/default/devsdk-gateway || fail "the settings are not a conffile"
	dpkg-deb -x "$1" deb
	try deb/usr/bin/devsdk
	go version -m deb/usr/bin/devsdk | grep -q CGO_ENABLED=0 || fail "the binary is not static"
	for file in bash-completion/completions/devsdk zsh/vendor-completions/_devsdk fish/vendor_completions.d/devsdk.fish; do
		grep -q __complete "deb/usr/share/$file" || fail "$file completes nothing"
	done
	grep -qx 'DEVSDK_ADDRESS=""' deb/etc/default/devsdk-gateway || fail "the gateway is not off"
	check_unit
}

# verify wants the program to exist, and passes a misspelt key with a warning.
check_unit() {
	unit=$work/devsdk-gateway.service
	sed "s|/usr/bin/devsdk|$work/deb&|" deb/usr/lib/systemd/system/devsdk-gateway.service >"$unit"
	said=$(systemd-analyze verify --recursive-errors=no "$unit" 2>&1) && [ -z "$said" ] || fail "systemd-analyze verify: $said"
	systemd-analyze security --offline=true --threshold=20 "$unit" >exposure || fail "$(cat exposure)"
	tail -n 1 exposure
}

check_install() {
	outside install "$module/cmd/devsdk@$commit"
	try bin/devsdk
}

check_import() {
	mkdir example
	git -C "$root" show HEAD:README.md | awk '
		/^```/ { if (found) exit; first = ($0 == "```go"); next }
		first { found = ($0 == "package main"); first = 0 }
		found' >example/main.go
	[ -s example/main.go ] || fail "README.md has no Go block that begins with 'package main'"
	outside -C example mod init example.com/newcomer
	outside -C example get "$module@$commit"
	outside -C example run -mod=mod .
}

[ $# -gt 0 ] || set -- deb install import
for way; do
	case $way in
	deb | install | import) "check_$way" ;;
	*) fail "$way is not deb, install or import" ;;
	esac
	echo "ok: $way"
done
