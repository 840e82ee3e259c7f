#!/usr/bin/env bash
# The official audio baseline of DCASE 2024: SELDnet with multi-ACCDOA and distance.
#
#   [ARRAY=foa|mic] examples/baseline-2024.sh DATASET OUT [TRAINING OPTIONS]
#
# DATASET holds foa_dev or mic_dev, and metadata_dev, of STARSS23.

set -euo pipefail
source "$(dirname "$0")/baseline-common.sh"

baseline 2024 "${ARRAY:-foa}" 250
