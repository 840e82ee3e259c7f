#!/usr/bin/env bash
# The four submissions of Mazzon et al. (2019), as OUT/submission1 to OUT/submission4.
#
#   [MEMBERS=4] examples/mazzon-submissions.sh DATASET OUT [TRAINING OPTIONS]
#
# DATASET holds {foa,mic}_{dev,eval} and metadata_dev of TAU Spatial Sound Events 2019. With metadata_eval,
# the submissions are scored. An ensemble has MEMBERS models of each array.

set -euo pipefail
source "$(dirname "$0")/mazzon-common.sh"
models=$out/models

# train_members NAME SPLITS [VALIDATION SPLIT]: leaves their paths in ${members[@]}.
train_members() {
    local array seed validation=none
    members=()
    for array in foa mic; do
        [[ -z ${3:-} ]] || validation=$out/features/$array/split$3
        for seed in $(seq "${MEMBERS:-4}"); do
            two_stages "$1/$array$seed" $array "$2" "$validation" --seed "$seed"
            members+=("$models/$1/$array$seed.safetensors")
        done
    done
}

# regress NAME SPLITS: from audio, since the members need different features.
regress() {
    printf '%s\n' "$data"/foa_dev/split["$2"]_*.wav |
        run ensemble-fit "${members[@]}" --method regression --recipe paper --files-from - \
            --format n3d --mic "$data/mic_dev" --labels "$data/metadata_dev" -o "$models/$1.safetensors"
}

# submit NUMBER MODEL [OPTIONS]
submit() {
    run predict "$models/$2.safetensors" "$data/foa_eval" --format n3d "${@:3}" --dialect 2019 -o "$out/submission$1"
    if [[ -d $data/metadata_eval ]]; then score "submission$1" 2019 "$data/metadata_eval"; fi
}

extract foa n3d
extract mic mic

# 1 and 2 average four ensembles, whose regression is fitted on the training splits or on the validation one.
for split in 1 2 3 4; do
    train_members "fold$split" "$(all_but $split)" $split
    regress "fold$split/submission1" "$(all_but $split)"
    regress "fold$split/submission2" $split
done
for number in 1 2; do
    run ensemble-fit "$models"/fold[1-4]/submission$number.safetensors --method equal --recipe paper \
        -o "$models/submission$number.safetensors"
    submit $number submission$number --mic "$data/mic_eval"
done

# 3 is one ensemble trained on everything, and 4 a single FOA model of it.
train_members all 1234
regress submission3 1234
submit 3 submission3 --mic "$data/mic_eval"
submit 4 all/foa1
