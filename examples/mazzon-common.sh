# shellcheck shell=bash
# What Mazzon's Table 2 and submissions share. A split's features are in $out/features/ARRAY/splitN.

source "$(dirname "${BASH_SOURCE[0]}")/common.sh"
group="fold"

# extract ARRAY FORMAT
extract() {
    local split
    for split in 1 2 3 4; do
        run features "$data/$1_dev/split$split"_*.wav --format "$2" --preset mazzon -o "$out/features/$1/split$split"
    done
}

# two_stages NAME ARRAY SPLITS VALIDATION [OPTIONS]: $out/models/NAME.safetensors, from SPLITS such as 134.
two_stages() {
    local model=$out/models/$1
    local options=("$out/features/$2"/split["$3"] --labels "$data/metadata_dev" --classes 2019 --val "$4")
    [[ $2 == foa ]] || options+=(--no-augment spatial) # The paper's patterns are for FOA alone.
    options+=(--model mazzon "${@:5}" "${training[@]}")
    run train-sed "${options[@]}" -o "$model-sed.safetensors"
    run train-doa "${options[@]}" --from "$model-sed.safetensors" -o "$model.safetensors"
}

# all_but SPLIT
all_but() { tr -d "$1" <<<1234; }
