#!/usr/bin/env bash
# Checks the C library without a kernel, and ends with its size on a Cortex-M0+.
set -euo pipefail
cd "$(dirname "$0")/.."

readonly max_flash=$((13 * 1024)) max_ram=4412
readonly strict=(-std=c99 -pedantic -Werror -Wall -Wextra -Wconversion -Wshadow -Wcast-qual -Wcast-align
	-Wstrict-prototypes -Wmissing-prototypes -Wvla)
readonly includes=(-Iinclude -Iruntime -Isrc -Iselftest/include -Itest/standin)
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT

# self_test builds the self-test through CMake with the given flags, and runs it.
self_test() {
	local build=$out/$1
	shift
	cmake -S test -B "$build" -DCMAKE_C_FLAGS="${strict[*]} -g $*" >/dev/null
	cmake --build "$build" --parallel 2 >/dev/null
	timeout 120 "$build/selftest"
}

# refuses_cores checks that a build with the given flags stops because it has several cores.
refuses_cores() {
	if cc "${includes[@]}" "$@" -fsyntax-only runtime/device.c 2>"$out/refusal" || ! grep -q 'several cores' "$out/refusal"; then
		echo "a build with $* must be refused" >&2
		exit 1
	fi
}

# size_with links one protocol and every call whose name does not match the second argument, and sets
# flash, ram and stack. The compiler's arithmetic is counted. The kernel and the C library's memcpy
# and the like are not.
size_with() {
	local keep
	mapfile -t keep < <(sed -nE 's/^[a-z].*[ *](devsdk_[a-z_]+)\(.*/-Wl,-u,\1/p' include/devsdk.h | grep -vE "$2")
	arm-none-eabi-gcc "${m0[@]}" -nostdlib -Wl,--gc-sections,--unresolved-symbols=ignore-all,-e,devsdk_start \
		"${keep[@]}" "-Wl,-u,$1" "$out"/m0/*.o -lgcc -o "$out/m0.elf"
	local text data bss
	read -r text data bss _ < <(arm-none-eabi-size "$out/m0.elf" | tail -1)
	stack=$((16#$(arm-none-eabi-nm -S "$out/m0.elf" | awk '$4 == "stacks" { print $2 }')))
	flash=$((text + data)) ram=$((data + bss - stack))
}

cppcheck --quiet --error-exitcode=1 --inline-suppr --std=c99 --enable=warning,style,performance,portability \
	--library=posix "${includes[@]}" -DDEVSDK_DEVICES=1 src runtime selftest test
self_test address -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
# As ESP-IDF on two cores, with other capacities, and a tick that is no whole number of microseconds.
self_test thread -O2 -fsanitize=thread -DDEVSDK_DEVICES=2 -DDEVSDK_INGRESS=64 -DDEVSDK_QUOTA=7 -DDEVSDK_HISTORY=64 \
	-DDEVSDK_MAX_PAYLOAD=4096 -DconfigTICK_RATE_HZ=1024u -DSTANDIN_SPINLOCKS -DESP_PLATFORM -DconfigNUMBER_OF_CORES=2
self_test own-lock -O1 -DSTANDIN_SPINLOCKS -DDEVSDK_OWN_LOCK

refuses_cores -DconfigNUMBER_OF_CORES=2
refuses_cores -DconfigNUM_CORES=2
refuses_cores -DportNUM_PROCESSORS=2 -DDEVSDK_OWN_LOCK
refuses_cores -DconfigNUMBER_OF_CORES=2 -DESP_PLATFORM -DCONFIG_FREERTOS_SMP=1

readonly m0=(-mcpu=cortex-m0plus -mthumb -Os -ffunction-sections -fdata-sections)
mkdir "$out/m0"
for file in src/*.c runtime/*.c selftest/*.c; do
	arm-none-eabi-gcc "${m0[@]}" --specs=picolibc.specs "${strict[@]}" "${includes[@]}" -c "$file" -o "$out/m0/$(basename "$file" .c).o"
done
sed -n '/^```c$/,/^```$/{/^```/d;p}' ../docs/embedding/freertos.md |
	arm-none-eabi-gcc --specs=picolibc.specs "${strict[@]}" -Wno-missing-prototypes "${includes[@]}" -fsyntax-only -xc -
if arm-none-eabi-nm --undefined-only "$out"/m0/*.o | grep -E ' (malloc|calloc|realloc|free|pvPortMalloc)$'; then
	echo "the library must use no heap" >&2
	exit 1
fi

size_with devsdk_frames '_frame_|_modbus_'
frames_flash=$flash
size_with devsdk_modbus_rtu _frame_
typed_flash=$flash
size_with devsdk_modbus_rtu '_frame_|_modbus_'
if arm-none-eabi-nm "$out/m0.elf" | grep -E ' devsdk_modbus_(read|write)_'; then
	echo "the typed reads and writes must be linked only if they are called" >&2
	exit 1
fi
echo "Cortex-M0+, eight slots: $flash bytes of flash with RTU (limit $max_flash)," \
	"$((typed_flash - flash)) more with its reads and writes, $frames_flash with frames;" \
	"$ram of RAM (limit $max_ram), and $stack of stack"
((flash <= max_flash && ram <= max_ram))
