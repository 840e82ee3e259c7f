#!/usr/bin/env bash
# Table 1 of Wang et al. (2020): five networks on 17 maps of FOA and MIC, and their weighted mean with a
# threshold for each class. Folds 3 to 6 train, fold 2 validates, and fold 1 is scored.
#
#   [BASELINE=1] [NETWORKS="resnet-gru ..."] examples/wang.sh DATASET OUT [TRAINING OPTIONS]
#
# DATASET holds foa_dev, mic_dev and metadata_dev of TAU-NIGENS Spatial Sound Events 2020. BASELINE adds the
# table's first two rows, in OUT/baseline-foa and OUT/baseline-mic.

set -euo pipefail
source "$(dirname "$0")/common.sh"
group=overlap
labels=(--labels "$data/metadata_dev")

# extract NAME FOLDS
extract() {
    run features "$data"/foa_dev/fold["$2"]_*.wav --mic "$data/mic_dev" --preset wang -o "$out/features/$1"
}

# evaluate NAME
evaluate() {
    run predict "$out/models/$1.safetensors" "$out/features/test" --dialect 2020 -o "$out/$1"
    score "$1" 2020 "$data"/metadata_dev/fold1_*.csv
}

if [[ ${BASELINE:-} ]]; then
    for array in foa mic; do
        ARRAY=$array "$(dirname "$0")/baseline-2020.sh" "$data" "$out/baseline-$array" "${@:3}"
    done
fi

extract train 3456
extract val 2
extract test 1

members=()
for network in ${NETWORKS:-resnet-gru resnet-gru-softmax resnet-tdnnf xception-gru xception-tdnnf}; do
    run train "$out/features/train" --val "$out/features/val" "${labels[@]}" --classes 2020 \
        --model "$network" "${training[@]}" -o "$out/models/$network.safetensors"
    evaluate "$network"
    members+=("$out/models/$network.safetensors")
done

run ensemble-fit "${members[@]}" --method mean --recipe paper --on "$out/features/val" "${labels[@]}" \
    -o "$out/models/ensemble.safetensors"
evaluate ensemble
