#!/usr/bin/env bash
# The whole chain, from synthetic scenes to a score and a picture, in ./demo.
#
#   [SCENES=60] [SCENE_SECONDS=10] [STEPS=240] examples/demo.sh [TRAINING OPTIONS]
#
# If no `seld` is on PATH, it is first installed into .venv.

set -euo pipefail
command -v seld >/dev/null || source "$(dirname "$0")/setup.sh"
scenes=${SCENES:-60}
seconds=${SCENE_SECONDS:-10}
steps=${STEPS:-240}
audio=demo/scenes/foa
labels=demo/scenes/metadata
classes=demo/scenes/classes.txt
# One core trains this in well under a minute; several crawl if anything else is running.
training=(demo/features --labels demo/augmented/metadata --val "$audio/val" --labels "$labels/val" -j 1 "$@")

# Shows a command, and runs it without its list of the files that it wrote.
run() {
    echo "\$ seld $*"
    if [[ $1 == score ]]; then seld "$@"; else seld "$@" >/dev/null; fi
}

run synth --plain --split train --count "$scenes" --seconds "$seconds" -o demo/scenes
for split in val test; do
    run synth --plain --split $split --count $(((scenes + 4) / 5)) --seconds "$seconds" -o demo/scenes
done
run augment $audio/train --labels $labels --mix 1 --pattern random -o demo/augmented
run features demo/augmented/foa -o demo/features
run train-sed "${training[@]}" --classes $classes --steps "$steps" -o demo/sed.safetensors
run train-doa "${training[@]}" --from demo/sed.safetensors --steps $((steps / 2)) -o demo/doa.safetensors
run ensemble-fit demo/doa.safetensors --on $audio/val --labels $labels -o demo/model.safetensors
run predict demo/model.safetensors $audio/test -o demo/pred
run plot $audio/test/test_0000.wav $labels/test/test_0000.csv demo/pred/test_0000.csv --classes $classes \
    -o demo/test_0000.png
run score $labels/test demo/pred
echo "The picture is demo/test_0000.png. The command is $(command -v seld)."
