# shellcheck shell=bash disable=SC2154
# Finds or fetches LibTorch. choose_libtorch sets `libtorch`, the folder with its include/ and lib/.

torch_version=2.14.1
oldest_torch=2.11

is_libtorch() { [[ -f $1/include/torch/csrc/api/include/torch/torch.h && -e $1/lib/libtorch_cpu.so ]]; }

# Prints the LibTorch behind a Python's torch package: in the package for a wheel, in the prefix for conda.
libtorch_of_python() {
  local folder
  while IFS= read -r folder; do
    if is_libtorch "$folder"; then printf '%s\n' "$folder" && return; fi
  done < <("$1" - "$oldest_torch" 2>/dev/null <<'PYTHON'
import importlib.metadata, importlib.util, sys
release = lambda version: [int(part) for part in version.split(".")[:2]]
if release(importlib.metadata.version("torch")) >= release(sys.argv[1]):
    print(sys.prefix, sys.base_prefix, *importlib.util.find_spec("torch").submodule_search_locations, sep="\n")
PYTHON
  )
  return 1
}

version_of_libtorch() {
  cat "$1"/include/torch/{headeronly,csrc/api/include/torch}/version.h 2>/dev/null |
    awk '$2 == "TORCH_VERSION_MAJOR" { major = $3 } $2 == "TORCH_VERSION_MINOR" { minor = $3 } END { print major "." minor }' || true
}

has_gpu() { has nvidia-smi && nvidia-smi -L 2>/dev/null | grep '^GPU' >/dev/null; }

fetch_from_conda() {
  local tool prefix=$deps/torch
  tool=$(conda_tool)
  if [[ -z $tool ]] || has_gpu; then return 1; fi
  say "Fetching LibTorch $torch_version from conda-forge into $prefix"
  rm -rf "$prefix"
  if ! "$tool" create -y -p "$prefix" -c conda-forge --override-channels \
    "libtorch=$torch_version=cpu*" "pytorch=$torch_version=cpu*" >"$deps/conda.log" 2>&1; then
    say "That failed (see $deps/conda.log), so PyPI's wheel is next"
    return 1
  fi
  libtorch=$prefix
}

fetch_from_pypi() {
  local prefix=$deps/torch-wheel
  say "Fetching PyTorch $torch_version from PyPI into $prefix (several GB)"
  python3 -m venv "$prefix"
  "$prefix/bin/python" -m pip install --quiet --disable-pip-version-check "torch==$torch_version" >&2
  libtorch=$(libtorch_of_python "$prefix/bin/python") || die "the torch wheel in $prefix holds no LibTorch"
}

# $1 is the folder that the user named, if any.
choose_libtorch() {
  # Written only once a choice is whole, so that a fetch that was killed is made again.
  local record=$deps/libtorch-root
  mkdir -p "$deps"
  if [[ -n $1 ]]; then
    is_libtorch "$1" || die "$1 is not LibTorch; name the folder that holds its include/ and lib/"
    local version
    version=$(version_of_libtorch "$1")
    printf '%s\n' "$oldest_torch" "$version" | sort -CV || die "$1 is LibTorch $version; name one from $oldest_torch on"
    libtorch=$(realpath "$1")
  elif [[ -f $record ]] && is_libtorch "$(<"$record")"; then
    libtorch=$(<"$record")
  else
    libtorch=$(libtorch_of_python python3) || fetch_from_conda || fetch_from_pypi
  fi
  printf '%s\n' "$libtorch" >"$record"
}
