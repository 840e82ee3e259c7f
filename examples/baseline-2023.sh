#!/usr/bin/env bash
# The official audio baseline of DCASE 2023: SELDnet with multi-ACCDOA.
#
#   [ARRAY=foa|mic] examples/baseline-2023.sh DATASET OUT [TRAINING OPTIONS]
#
# DATASET holds foa_dev or mic_dev, and metadata_dev, of STARSS23.

set -euo pipefail
source "$(dirname "$0")/baseline-common.sh"

baseline 2023 "${ARRAY:-foa}" 100 --no-distance
