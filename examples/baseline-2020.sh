#!/usr/bin/env bash
# The official baseline of DCASE 2020, whose two arrays are the first rows of Wang's Table 1. Folds 3 to 6
# train, fold 2 validates, and fold 1 is scored.
#
#   [ARRAY=foa|mic] examples/baseline-2020.sh DATASET OUT [TRAINING OPTIONS]
#
# DATASET holds foa_dev or mic_dev, and metadata_dev, of TAU-NIGENS Spatial Sound Events 2020.

set -euo pipefail
source "$(dirname "$0")/common.sh"
group=overlap
array=${ARRAY:-foa}
model=$out/baseline.safetensors

# extract NAME FOLDS
extract() {
    run features "$data/${array}_dev"/fold["$2"]_*.wav --format "$array" --preset dcase-2020 -o "$out/features/$1"
}

extract train 3456
extract val 2
extract test 1
run train "$out/features/train" --val "$out/features/val" --labels "$data/metadata_dev" --classes 2020 \
    --model seldnet-2020 "${training[@]}" -o "$model"
run predict "$model" "$out/features/test" --dialect 2020 -o "$out/test"
score test 2020 "$data"/metadata_dev/fold1_*.csv
