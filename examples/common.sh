# shellcheck shell=bash disable=SC2034
# What the dataset scripts share. Sets $data, $out and ${training[@]} from the script's arguments.

set -euo pipefail
shopt -s failglob

if (($# < 2)) || [[ $1 == -* || $2 == -* ]]; then
    echo "usage: $0 DATASET OUT [TRAINING OPTIONS]" >&2
    exit 2
fi
data=$(CDPATH='' cd "$1" && pwd)
out=$2
training=(--recipe paper "${@:3}") # Of an option given twice the last counts, so these go last.
mkdir -p "$out"

# `seld` without its list of the files that it wrote.
run() {
    echo "== seld $1" >&2
    seld "$@" >/dev/null
}

# score NAME YEAR REFERENCE...: the official figures of $out/NAME, also kept in $out/NAME.txt.
score() {
    local name=$1 year=$2 references=$out/references/$1
    # A folder of just these references makes a missing prediction an error.
    rm -rf "$references"
    mkdir -p "$references"
    ln -s "${@:3}" "$references"
    seld score "$references" "$out/$name" --edition "$year" --group "${group:-room}" | tee "$out/$name.txt"
}
