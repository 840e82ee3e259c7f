# shellcheck shell=bash
# Source this to put `seld` and the development tools on PATH. They go into $SELD_VENV, by default .venv in
# the checkout, which is reused until pyproject.toml changes. $PYTHON chooses the interpreter of a new one.
# SELD_TORCH=cpu takes torch's build for processors from PyTorch's own index.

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
    install=("$venv/bin/python" -m pip install --no-compile --editable "${root}[dev]")
    if [[ ${SELD_TORCH:-} == cpu ]]; then
        install+=(--extra-index-url https://download.pytorch.org/whl/cpu)
    elif [[ $(uname) == Linux ]] && ! compgen -G "$venv/lib/*/site-packages/torch" >/dev/null; then
        echo "On Linux, the default torch fetches about 3 GB of CUDA libraries. With no NVIDIA GPU," >&2
        echo "press Ctrl-C and run this again with SELD_TORCH=cpu for the far smaller processor build." >&2
    fi
    "${install[@]}" >&2 || return
    echo "$wanted" >"$venv/seld-installed"
fi
PATH=$(CDPATH='' cd "$venv/bin" && pwd):$PATH
