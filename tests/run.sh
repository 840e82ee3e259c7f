#!/usr/bin/env bash
# Sets up .venv if need be, and runs the tests. Arguments go to pytest.

set -euo pipefail
source "$(dirname "$0")/../examples/setup.sh"
cd "$root"
# A file's tests share trained models, so they stay in one worker.
OMP_NUM_THREADS=1 python -m pytest -n 2 --dist loadfile "$@"
