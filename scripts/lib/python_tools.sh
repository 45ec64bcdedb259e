# shellcheck shell=bash disable=SC2154
# The Python that tests, linters and benchmarks use.

has_python_headers() {
  python3 -c 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null
}

# Prints the Python that belongs to the LibTorch in $1, if there is one.
python_of_libtorch() {
  local python
  for python in "$1/bin/python" "$1/../../../../bin/python" python3; do
    if [[ -n $1 && $(libtorch_of_python "$python") -ef $1 ]]; then
      "$python" -c 'import os, sys; print(os.path.join(os.path.realpath(sys.prefix), "bin", "python3"))'
      return
    fi
  done
  return 1
}

# $1 is the LibTorch of the build, if it has one. The tests then need PyTorch, which is borrowed from it if possible.
install_python_tools() {
  local python wanted extra=()
  if ! python=$(python_of_libtorch "$1"); then
    python=python3
    if [[ -n $1 ]]; then extra=("torch==$torch_version"); fi
  fi
  wanted=$(echo "$venv $python ${extra[*]} ${1:+frameworks}" && cat "$root"/requirements-{dev,frameworks,oracles}.txt)
  if [[ -f $venv/installed && $(<"$venv/installed") == "$wanted" ]]; then return; fi

  say "Installing the Python tools into $venv"
  "$python" -m venv --clear "$venv"
  "$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r "$root/requirements-dev.txt" "${extra[@]}"
  if [[ $python != python3 ]]; then
    local site='import sysconfig; print(sysconfig.get_path("purelib"))'
    # The second line is for a torch that "pip install --user" put elsewhere.
    "$python" -c "$site
import importlib.util, os; print(os.path.dirname(os.path.dirname(importlib.util.find_spec('torch').origin)))" \
      >"$("$venv/bin/python" -c "$site")/borrowed-torch.pth"
  fi
  if [[ -n $1 ]]; then
    "$venv/bin/python" -c 'import torch' || die "the trainer's tests need PyTorch, which $venv cannot import"
    # Only now that pip sees a torch, or it would fetch another.
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check -r "$root/requirements-frameworks.txt"
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps -r "$root/requirements-oracles.txt"
  fi
  printf '%s\n' "$wanted" >"$venv/installed"
}
