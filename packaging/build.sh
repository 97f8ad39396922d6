#!/bin/sh
# build.sh GOARCH OUTPUT builds the binary that is shipped, and fails if the one
# for amd64 is too big. OUTPUT is relative to the root of the checkout.
set -eu
cd "$(dirname "$0")/.."
limit=27000000

# devsdk serves HTTP without TLS, and every database that it writes to speaks HTTP/1.1.
flags=-tags=nethttpomithttp2
# Inlining makes code bigger, and no command to a device passes through these.
own=github.com/devsdk/devsdk
for packages in github.com/spf13 github.com/xuri go.yaml.in google.golang.org/protobuf golang.org/x/text \
	crypto/x509 encoding/xml net/http $own/points/mapfile $own/site/sitefile $own/internal/app/config; do
	flags="$flags -gcflags=$packages/...=-l"
done

# ARMv6, because Raspberry Pi OS calls that armhf too.
CGO_ENABLED=0 GOOS=linux GOARCH=$1 GOARM=6 \
	go build $flags -buildvcs=true -trimpath -ldflags='-s -w' -o "$2" ./cmd/devsdk

size=$(wc -c <"$2")
if [ "$1" = amd64 ] && [ "$size" -gt $limit ]; then
	echo "build.sh: the binary has $size bytes, and the limit is $limit" >&2
	exit 1
fi
