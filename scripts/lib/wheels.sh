# shellcheck shell=bash disable=SC2154
# The two wheels. Call prepare_wheel_tools first, which sets `tools` and `scratch`.

# shellcheck source=scripts/lib/packages.sh
source "$root/scripts/lib/packages.sh"

torch_build_options=()

# Prints a Python from 3.12 on, whose stable ABI lets one wheel serve all later ones.
python_for_wheels() {
  local python tool prefix=$deps/python
  for python in python3 python3.{12..16} "$prefix/bin/python"; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null; then echo "$python" && return; fi
  done
  tool=$(conda_tool)
  [[ -n $tool ]] || die "there is no Python from 3.12 on, and no conda to fetch one; name a Python as the last argument"
  say "Fetching Python 3.12 from conda-forge into $prefix"
  mkdir -p "$deps"
  "$tool" create -y -p "$prefix" -c conda-forge --override-channels python=3.12 >"$deps/python.log" 2>&1 ||
    die "that failed; see $deps/python.log"
  echo "$prefix/bin/python"
}

# $1 is the Python that the user named, if any.
prepare_wheel_tools() {
  local python=$1
  [[ -n $python ]] || python=$(python_for_wheels)
  "$python" -c 'import ensurepip, os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' ||
    die "$python needs its venv module and its headers; on Debian, install python3-venv and python3-dev"
  # shellcheck disable=SC2119
  install_data_packages
  tools=$deps/wheel-$("$python" -c 'import sys; print(sys.implementation.cache_tag)')
  "$python" -m venv "$tools"
  "$tools/bin/python" -m pip install --quiet --disable-pip-version-check 'auditwheel>=6.8' patchelf \
    'nanobind>=3.1,<4' scikit-build-core wheel
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
}

# Prints NAME=VALUE for the options of scripts/setup's build. With the same, ccache has most objects already.
options_of_the_build() {
  if [[ -f $root/build/CMakeCache.txt ]]; then
    sed -En 's/^(SHARDWAVE_(WERROR|FFMPEG)):BOOL=/\1=/p' "$root/build/CMakeCache.txt"
  fi
}

# Copies the licence of each package with a library in the folder $1, and of those that are compiled in.
add_licences() {
  local library package packages=(libcli11-dev nlohmann-json3-dev libkissfft-dev)
  if [[ $1 == *_train.libs ]]; then packages+=(libprotozero-dev); fi
  for library in "$1"/*.so*; do
    # auditwheel has put a hash into the name.
    library=$(basename "$library" | sed -E 's/-[0-9a-f]{8}(\.[-.0-9]*so)/\1/')
    package=$(dpkg-query --search "*/lib/*/$library" | sed -n '1s/[:,].*//p') || die "no package owns $library"
    packages+=("$package")
  done
  mkdir "$1/licences"
  for package in "${packages[@]}"; do cp "/usr/share/doc/$package/copyright" "$1/licences/$package.txt"; done
  cp -rL /usr/share/common-licenses "$1/licences/"
}

# Debian's libhdf5 links libcurl and OpenSSL for an S3 driver that shardwave never opens, and they would bring 6 MB of
# libraries. So this writes stand-ins for them into the folder $1, if the wheel there has a libhdf5.
leave_out_hdf5_networking() {
  local hdf5 name soname symbols
  "$tools/bin/wheel" unpack --dest "$1/plain" "$1"/*.whl >/dev/null
  hdf5=$(find "$1/plain" -name 'libhdf5*.so*')
  [[ -n $hdf5 ]] || return 0
  for name in curl:CURL crypto:OPENSSL; do
    soname=$("$tools/bin/patchelf" --print-needed "$hdf5" | grep "^lib${name%:*}\.") || continue
    symbols=$(nm --dynamic --undefined-only "$hdf5" | grep -o "[^ ]*@${name#*:}.*") || continue
    cut -d@ -f2 <<<"$symbols" | sort -u | sed 's/$/ {};/' >"$1/versions"
    sed -E 's/(.*)@(.*)/__attribute__((symver("\1@@\2"))) void no_\1(void) { __builtin_trap(); }/' <<<"$symbols" |
      "${CC:-cc}" -x c - -shared -fPIC "-Wl,-soname,$soname,--version-script,$1/versions" -o "$1/$soname"
  done
}

# Adds its libraries to the wheel in the folder $1, writes it to the folder $2, and prints its path. The other
# arguments go to auditwheel.
finish_wheel() {
  local icu library tree
  say "Adding its libraries"
  # ICU's tables would add 12 MB, and Unicode's own encodings need none of them. So the wheel gets an empty library.
  icu=$(pkg-config --modversion icu-uc | cut -d. -f1)
  echo "const long icudt${icu}_dat[8] = {0};" |
    "${CC:-cc}" -x c - -shared -fPIC "-Wl,-soname,libicudata.so.$icu" -o "$1/libicudata.so.$icu"
  leave_out_hdf5_networking "$1"
  AUDITWHEEL_LD_LIBRARY_PATH=$1 PATH=$tools/bin:$PATH \
    auditwheel repair --wheel-dir "$1/repaired" "${@:3}" "$1"/*.whl 2>"$1/log" ||
    die "auditwheel failed: $(<"$1/log")"
  "$tools/bin/wheel" unpack --dest "$1/unpacked" "$1"/repaired/*.whl >/dev/null
  tree=$(echo "$1"/unpacked/*)
  if [[ -f $tree/shardwave_command.py ]]; then
    printf '[console_scripts]\nshardwave = shardwave_command:main\n' >"$(echo "$tree"/*.dist-info)/entry_points.txt"
  else
    # The trainer also searches the libraries of the data wheel, which it requires.
    for library in "$scratch"/data/unpacked/*/shardwave.libs/*.so*; do rm -f "$tree"/*.libs/"${library##*/}"; done
  fi
  if has dpkg-query; then add_licences "$tree"/*.libs; else say "Add the libraries' licences before you pass this wheel on"; fi
  mkdir -p "$2"
  "$tools/bin/wheel" pack --dest-dir "$2" "$tree" >/dev/null
  printf '%s\n' "$2/$(cd "$1/repaired" && echo *.whl)"
}

# $1 is the folder for it.
make_data_wheel() {
  local options
  say "Building the wheel shardwave"
  mapfile -t options < <(options_of_the_build)
  options+=(SHARDWAVE_WHEEL_HDF5=ON)
  CXX=${CXX:-c++} CMAKE_BUILD_PARALLEL_LEVEL=$jobs "$tools/bin/python" -m pip wheel --quiet --disable-pip-version-check \
    --no-build-isolation --no-deps "${options[@]/#/-Ccmake.define.}" --wheel-dir "$scratch/data" "$root"
  finish_wheel "$scratch/data" "$1"
}

# Builds the targets $2... in build-cuda, with PyPI's torch $1. One folder serves all versions, so that what does not
# include LibTorch is compiled once. The array `torch_build_options` overrides the options of the build.
build_with_torch() {
  local libtorch options tests=OFF
  install_packages "${trainer_packages[@]}"
  if [[ " ${*:2} " == *" simulated-gpu "* ]]; then tests=ON && install_packages libgtest-dev libgmock-dev; fi
  say "Fetching torch $1"
  libtorch=$("$tools/bin/python" "$root/scripts/lib/cuda_wheel.py" "$1" "${XDG_CACHE_HOME:-$HOME/.cache}/shardwave/wheels") ||
    die "pip cannot fetch torch $1; \`pip index versions torch\` lists the versions"
  say "Building with $libtorch"
  mapfile -t options < <(options_of_the_build)
  cmake -S "$root" --preset default -B "$root/build-cuda" --log-level=WARNING "-DLIBTORCH_ROOT=$libtorch" \
    "-DSHARDWAVE_TESTS=$tests" "${options[@]/#/-D}" "${torch_build_options[@]}" >/dev/null
  cmake --build "$root/build-cuda" --parallel "$jobs" --target "${@:2}" >&2
}

# $1 is the version of torch, and $2 the folder for the wheel. With `checks` as $3, it has the programs of the GPU
# tests too.
make_trainer_wheel() {
  local version tree=$scratch/trainer/tree package information targets=(shardwave-train shardwave-cuda)
  local programs=(bin/shardwave-{train,cuda.so,sentencepiece.so})
  if [[ ${3:-} == checks ]]; then
    targets+=(device_test simulated-gpu slow-disk) programs+=(tests/bin/{device_test,simulated-gpu.so,slow-disk.so})
  fi
  build_with_torch "$1" "${targets[@]}"
  version=$(sed -En 's/^project\(shardwave VERSION ([0-9.]+).*/\1/p' "$root/CMakeLists.txt")
  package=$tree/shardwave_train information=$tree/shardwave_train-$version+torch$1.dist-info
  mkdir -p "$package/bin" "$package/share/shardwave" "$information"
  cp "$root"/python/shardwave_train/*.py "$package"
  cp -r "$root/configs" "$package/share/shardwave"
  cp "${programs[@]/#/$root/build-cuda/}" "$package/bin"
  strip --strip-unneeded "$package"/bin/*
  "$tools/bin/patchelf" --remove-rpath "$package"/bin/*
  # It does not require torch, or pip would replace the user's without asking.
  cat >"$information/METADATA" <<END
Metadata-Version: 2.1
Name: shardwave_train
Version: $version+torch$1
Summary: shardwave's trainer for audio models, for torch $1
Requires-Python: >=3.10
Requires-Dist: shardwave==$version
END
  printf 'Wheel-Version: 1.0\nGenerator: shardwave\nRoot-Is-Purelib: false\nTag: py3-none-linux_%s\n' "$(uname -m)" \
    >"$information/WHEEL"
  printf '[console_scripts]\nshardwave-train = shardwave_train:main\n' >"$information/entry_points.txt"
  "$tools/bin/wheel" pack --dest-dir "$scratch/trainer" "$tree" >/dev/null
  finish_wheel "$scratch/trainer" "$2" --exclude={'libtorch*','libc10*','libcudart*','libcublas*','libnv*'}
}

require_torch_version() {
  [[ $1 =~ ^[0-9]+\.[0-9]+\.[0-9]+$ ]] || die "$(printf '%q' "$1") is no version of torch; write all three numbers, as in 2.11.0"
  printf '%s\n' 2.11.0 "$1" | sort -CV || die "torch $1 is too old; name one from 2.11.0 on"
}
