#!/usr/bin/env bash
# The whole chain, from synthetic scenes to a score and a picture, in ./demo.
#
#   [SCENES=40] [SCENE_SECONDS=10] examples/demo.sh [TRAINING OPTIONS]
#
# If no `seld` is on PATH, it is first installed into .venv.

set -euo pipefail
command -v seld >/dev/null || source "$(dirname "$0")/setup.sh"
scenes=${SCENES:-40}
training=(--steps 200 "$@")

# Shows a command, and runs it without its list of the files that it wrote.
run() {
    echo "\$ seld $*"
    if [[ $1 == score ]]; then seld "$@"; else seld "$@" >/dev/null; fi
}

run synth -o demo --split train --count "$scenes" --seconds "${SCENE_SECONDS:-10}"
for split in val test; do
    run synth -o demo --split $split --count $(((scenes + 4) / 5)) --seconds "${SCENE_SECONDS:-10}"
done
run augment demo/foa/train --labels demo/metadata --pattern r0 --pattern r90m -o demo/augmented
run features demo/augmented/foa -o demo/features
data=(demo/features --labels demo/augmented/metadata --labels demo/metadata/val --val demo/foa/val)
run train-sed "${data[@]}" --classes demo/classes.txt "${training[@]}" -o demo/sed.safetensors
run train-doa "${data[@]}" --from demo/sed.safetensors "${training[@]}" -o demo/doa.safetensors
run ensemble-fit demo/doa.safetensors --on demo/foa/val --labels demo/metadata -o demo/model.safetensors
run predict demo/model.safetensors demo/foa/test -o demo/pred
run plot demo/foa/test/test_0000.wav demo/metadata/test/test_0000.csv demo/pred/test_0000.csv \
    --classes demo/classes.txt -o demo/test_0000.png
run score demo/metadata/test demo/pred
echo "The picture is demo/test_0000.png. To go on, use $(command -v seld)."
