#!/usr/bin/env bash
# Table 2 of Mazzon et al. (2019): each split is predicted by an FOA model of the other three, and all four
# are scored together.
#
#   [BASELINE=1] examples/mazzon-table2.sh DATASET OUT [TRAINING OPTIONS]
#
# DATASET holds foa_dev and metadata_dev of TAU Spatial Sound Events 2019. BASELINE adds the table's first row,
# in OUT/baseline, and needs mic_dev.

set -euo pipefail
source "$(dirname "$0")/mazzon-common.sh"

if [[ ${BASELINE:-} ]]; then
    ARRAY=mic "$(dirname "$0")/baseline-2019.sh" "$data" "$out/baseline" "${@:3}"
fi

extract foa n3d
for split in 1 2 3 4; do
    two_stages "without$split" foa "$(all_but $split)" none
    run predict "$out/models/without$split.safetensors" "$out/features/foa/split$split" --dialect 2019 -o "$out/table2"
done
score table2 2019 "$data/metadata_dev"
