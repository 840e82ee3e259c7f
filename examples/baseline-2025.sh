#!/usr/bin/env bash
# The official audio-only baseline of DCASE 2025: azimuth and distance from stereo.
#
#   examples/baseline-2025.sh DATASET OUT [TRAINING OPTIONS]
#
# DATASET holds stereo_dev and metadata_dev of the 2025 stereo dataset.

set -euo pipefail
source "$(dirname "$0")/baseline-common.sh"

baseline 2025 stereo 200 --batch-size 256
