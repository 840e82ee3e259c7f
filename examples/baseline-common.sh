# shellcheck shell=bash
# What the official baselines since 2023 share.

source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# baseline YEAR ARRAY EPOCHS [OPTIONS]: train on dev-train-*, and score dev-test-*.
baseline() {
    local year=$1 array=$2 model=$out/baseline.safetensors
    local options=(--model seldnet --no-augment all "${@:4}")
    [[ ${training[*]} =~ --(steps|minutes) ]] || options+=(--epochs "$3")
    run features "$data/${array}_dev" --format "$array" -o "$out/features"
    # With no --val, whole training recordings are held out. The official code validates on the test fold.
    run train "$out"/features/dev-train-* --labels "$data/metadata_dev" --classes "$year" \
        "${options[@]}" "${training[@]}" -o "$model"
    run predict "$model" "$out"/features/dev-test-* --dialect "$year" -o "$out/test"
    score test "$year" "$data"/metadata_dev/dev-test-*
}
