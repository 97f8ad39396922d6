#!/usr/bin/env bash
# Boots Debian's kernel for each architecture named, and runs the ring's and the
# runtime's tests in it. It needs Debian 12, whose kernel is 6.1, with the
# packages qemu-system-x86, qemu-system-arm and cpio. The guests have no network.
#
# PACKAGES, if set, lists the packages to test instead:
#
#	PACKAGES=./test/field test/kernels/run.sh arm64
set -euo pipefail
cd "$(dirname "$0")/../.."

read -ra packages <<<"${PACKAGES:-./uring ./linux/internal/host ./linux/internal/tty ./linux ./test/field}"
cache=$PWD/.cache/kernels

# The runtime and field tests have timeouts that no emulator on a busy host can keep. So
# their guest's clock counts its instructions, one to a nanosecond, and skips idle time.
# Some kernels boot that way only with one processor, so the other packages, which also
# test what processors do at once, get a guest of their own.
timed=() concurrent=()
for package in "${packages[@]}"; do
	case $package in
	./linux | ./test/field) timed+=("$package") ;;
	*) concurrent+=("$package") ;;
	esac
done

# fetch_kernel uses package lists of its own, so the system's stay as they are.
fetch_kernel() {
	local arch=$1 flavour=$2 dir=$3
	[ -f "$dir/vmlinuz" ] && return
	mkdir -p "$dir/lists/partial"
	local apt=(-o "APT::Architecture=$arch" -o "APT::Architectures=$arch" -o "Dir::State::lists=$dir/lists"
		-o "Dir::Cache=$dir" -o Dir::State::status=/dev/null -o "APT::Sandbox::User=$(id -un)")
	apt-get "${apt[@]}" -qq update
	local image
	image=$(apt-cache "${apt[@]}" depends "linux-image-$flavour" | awk '/Depends: linux-image-6\.1\./ { print $2 }')
	(cd "$dir" && apt-get "${apt[@]}" -qq download "${image:?this release has no 6.1 kernel}")
	dpkg-deb --fsys-tarfile "$dir"/linux-image-*.deb | tar -xO --wildcards './boot/vmlinuz-*' >"$dir/download"
	mv "$dir/download" "$dir/vmlinuz"
	rm "$dir"/linux-image-*.deb
}

pack_tests() {
	local goarch=$1 dir=$2
	shift 2
	rm -rf "$dir/root"
	CGO_ENABLED=0 GOARCH=$goarch go build -o "$dir/root/init" ./test/kernels/init
	CGO_ENABLED=0 GOARCH=$goarch go test -c -o "$dir/root/tests/" "$@"
	(cd "$dir/root" && find . | cpio --quiet -o -H newc) >"$dir/initrd"
}

# boot runs the packed tests, with its arguments added to QEMU's.
boot() {
	timeout --foreground 40m "${qemu[@]}" "$@" -m 2048 -nic none -nographic -no-reboot -kernel "$dir/vmlinuz" -initrd "$dir/initrd" \
		-append "console=$console quiet panic=-1" </dev/null | tee "$dir/log"
	grep -q '^kernel tests passed' "$dir/log"
}

for arch in "$@"; do
	case $arch in
	amd64) flavour=amd64 goarch=amd64 console=ttyS0 qemu=(qemu-system-x86_64 -cpu max) ;;
	arm64) flavour=arm64 goarch=arm64 console=ttyAMA0 qemu=(qemu-system-aarch64 -M virt -cpu cortex-a72) ;;
	armhf) flavour=armmp goarch=arm console=ttyAMA0 qemu=(qemu-system-arm -M virt,highmem=off -cpu cortex-a15) ;;
	*) echo "unknown architecture $arch: want amd64, arm64 or armhf" >&2 && exit 2 ;;
	esac
	dir=$cache/$arch
	fetch_kernel "$arch" "$flavour" "$dir"
	if [ ${#concurrent[@]} -gt 0 ]; then
		pack_tests "$goarch" "$dir" "${concurrent[@]}"
		boot -smp 2
	fi
	if [ ${#timed[@]} -gt 0 ]; then
		pack_tests "$goarch" "$dir" "${timed[@]}"
		boot -smp 1 -icount shift=0,sleep=off
	fi
done
