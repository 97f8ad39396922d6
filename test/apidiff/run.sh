#!/usr/bin/env bash
# Fails if a public package has changed incompatibly since the release commit given,
# unless an unreleased upgrade step in CHANGELOG.md names the change.
set -euo pipefail
cd "$(dirname "$0")/../.."

release=${1:?usage: test/apidiff/run.sh COMMIT}
if ! git cat-file -e "$release^{commit}" 2>/dev/null; then
	echo "apidiff: the release commit $release is not in this checkout; a shallow clone needs git fetch --unshallow" >&2
	exit 1
fi

dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT
GOBIN=$dir go install golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f

module=$(go list -m)
mkdir "$dir/release"
git archive "$release" | tar -x -C "$dir/release"
rm -r "$dir/release/bench" # a tool for working on devsdk, which nothing can import
# With -trimpath the build cache does not depend on the temporary directory.
(cd "$dir/release" && GOFLAGS="$(go env GOFLAGS) -trimpath" "$dir/apidiff" -m -w "$dir/old" "$module")
"$dir/apidiff" -m -w "$dir/new" "$module"

# apidiff exits with 0 whatever it finds, and names each internal package that it skips.
if ! "$dir/apidiff" -m -incompatible "$dir/old" "$dir/new" >"$dir/changes" 2>"$dir/log"; then
	cat "$dir/log" >&2
	exit 1
fi
go run ./test/apidiff <"$dir/changes"
