#!/bin/sh
# dist.sh [ARCH...] builds static binaries and .deb packages into dist/, for
# amd64, arm64 and armhf unless told which. MAINTAINER overrides the last
# commit's author.
set -eu
cd "$(dirname "$0")/.."

nfpm=github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
export CGO_ENABLED=0

# debian_version BINARY turns v1.2.0-rc.1 into 1.2.0~rc.1, which sorts before
# 1.2.0 for dpkg too. A build with no tag has a time and a commit there.
debian_version() {
	go version -m "$1" | awk '$1 == "mod" { print $3 }' |
		sed -e 's/^(devel)$/0.0.0-devel/' -e 's/^v//' -e 's/-/~/' -e 's/-/./g'
}

[ $# -gt 0 ] || set -- amd64 arm64 armhf
for ARCH; do
	case $ARCH in
	amd64 | arm64 | armhf) ;;
	*) echo "dist.sh: $ARCH is not amd64, arm64 or armhf" >&2 && exit 2 ;;
	esac
done

WORK=$(mktemp -d)
trap 'rm -rf "$WORK"' EXIT
packaging/build.sh "$(go env GOHOSTARCH)" "$WORK/devsdk"
for shell in bash zsh fish; do
	"$WORK/devsdk" completion $shell >"$WORK/$shell"
done

VERSION=$(debian_version "$WORK/devsdk")
MAINTAINER=${MAINTAINER:-$(git log -1 --format='%an <%ae>')}
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
export ARCH WORK VERSION MAINTAINER SOURCE_DATE_EPOCH

packaging/man.sh "$WORK/devsdk" "$WORK/man"
# Debian's tools read a changelog only in their own format, under this name.
gzip -9n >"$WORK/changelog.gz" <<EOF
devsdk ($VERSION) unstable; urgency=medium

  * The changes are in /usr/share/doc/devsdk/CHANGELOG.md

 -- $MAINTAINER  $(date -uR -d "@$SOURCE_DATE_EPOCH")
EOF

mkdir -p dist
rm -f dist/devsdk-linux-* dist/devsdk_*.deb
for ARCH; do
	packaging/build.sh "${ARCH%hf}" "dist/devsdk-linux-$ARCH"
	go run $nfpm package --config packaging/nfpm.yaml --target "dist/devsdk_${VERSION}_$ARCH.deb"
done
cd dist
sha256sum devsdk-linux-* devsdk_*.deb >SHA256SUMS
