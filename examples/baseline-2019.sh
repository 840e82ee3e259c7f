#!/usr/bin/env bash
# The official baseline of DCASE 2019, which is the first row of Mazzon's Table 2 with ARRAY=mic. Each split is
# predicted by a model that validates on the next and trains on the other two. All four are scored together.
#
#   [ARRAY=foa|mic] examples/baseline-2019.sh DATASET OUT [TRAINING OPTIONS]
#
# DATASET holds foa_dev or mic_dev, and metadata_dev, of TAU Spatial Sound Events 2019. Its features take 39 GB.

set -euo pipefail
source "$(dirname "$0")/common.sh"
group="fold"
array=${ARRAY:-foa}
format=${array/foa/n3d}

for split in 1 2 3 4; do
    run features "$data/${array}_dev/split$split"_*.wav --format "$format" --preset dcase-2019 \
        -o "$out/features/split$split"
done
for split in 1 2 3 4; do
    next=$((split % 4 + 1))
    model=$out/models/without$split.safetensors
    run train "$out"/features/split[!"$split$next"] --val "$out/features/split$next" \
        --labels "$data/metadata_dev" --classes 2019 --model seldnet-2019 "${training[@]}" -o "$model"
    run predict "$model" "$out/features/split$split" --dialect 2019 -o "$out/test"
done
score test 2019 "$data/metadata_dev"
