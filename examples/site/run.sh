#!/usr/bin/env bash
# Serves site.yaml against simulated devices, until Ctrl-C. It needs devsdk on the PATH.
set -euo pipefail
cd "$(dirname "$0")"
hash devsdk

trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT
devsdk sim --map meter.csv --units 1,2 /tmp/devsdk-example-bus >/dev/null &
devsdk sim --map heat-pump.csv 127.0.0.1:5020 >/dev/null &
devsdk serve site.yaml
