# shellcheck shell=bash
# Source this to put `seld` and the development tools on PATH. They go into $SELD_VENV, by default .venv in
# the checkout, which is reused until pyproject.toml changes. $PYTHON chooses the interpreter of a new one.

root=$(CDPATH='' cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${SELD_VENV:-$root/.venv}
wanted="$root $(cksum <"$root/pyproject.toml")"

if [[ ! -f $venv/seld-installed || $(<"$venv/seld-installed") != "$wanted" ]]; then
    echo "Installing into $venv" >&2
    if [[ ! -x $venv/bin/pip ]]; then
        "${PYTHON:-python3}" -c 'import sys; sys.version_info >= (3, 11) or sys.exit("seld needs Python 3.11+; set PYTHON")'
        "${PYTHON:-python3}" -m venv "$venv"
    fi
    # Python compiles the few modules that are used when it first imports them.
    "$venv/bin/python" -m pip install --quiet --no-compile --editable "${root}[dev]"
    echo "$wanted" >"$venv/seld-installed"
fi
PATH=$(CDPATH='' cd "$venv/bin" && pwd):$PATH
