# shellcheck shell=bash
# Sourced by every script: strict mode, the checkout's folders, and messages.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
# What set-up fetches lives here. Several checkouts may share one such folder.
deps=${SHARDWAVE_DEPS:-$root/.deps}
venv=$deps/venv
# A file that includes LibTorch takes about 2 GB to compile.
jobs=$(awk -v cpus="$(nproc)" '/^MemAvailable/ { n = int($2 / 2000000); print (n < 1 ? 1 : n < cpus ? n : cpus) }' /proc/meminfo)
jobs=${SHARDWAVE_JOBS:-$jobs}
export root deps venv jobs

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

# Prints micromamba, mamba or conda, or nothing if there is none.
conda_tool() { command -v micromamba mamba conda | head -n 1 || true; }

# Prints the comment at the top of the running script.
usage() { sed -n '/^# shellcheck/d; 2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

refuse_argument() {
  printf '%s: unexpected argument %q; see --help\n' "${0##*/}" "$1" >&2
  exit 2
}
