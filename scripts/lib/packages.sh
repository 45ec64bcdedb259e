# shellcheck shell=bash
# The system packages, by their names in Debian and Ubuntu.

# shellcheck disable=SC2034
trainer_packages=(libgloo-dev libsentencepiece-dev libprotozero-dev libisal-dev)

install_data_packages() {
  install_packages g++ cmake ninja-build pkg-config \
    libcli11-dev libfmt-dev libsimdjson-dev nlohmann-json3-dev libtbb-dev libhwy-dev libxxhash-dev \
    zlib1g-dev libdeflate-dev liblzf-dev libhdf5-dev libcurl4-openssl-dev nettle-dev libutf8proc-dev \
    libsndfile1-dev libsamplerate0-dev libebur128-dev libmpg123-dev libflac-dev libogg-dev libvorbis-dev libopus-dev \
    libavcodec-dev libavformat-dev libavutil-dev libpng-dev libkissfft-dev libicu-dev libinih-dev \
    libsnappy-dev libzstd-dev liblz4-dev libblosc-dev libyaml-cpp-dev libbz2-dev "$@"
  # These only make builds quicker, so it goes on without them.
  (install_packages ccache mold) || say "Going on without ccache and mold"
}

install_packages() {
  if [[ -n ${SHARDWAVE_NO_PACKAGES:-} ]]; then return; fi
  if ! has dpkg-query || ! has apt-get; then
    say "This system has no apt. The build needs its equivalents of: $*"
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  say "Installing system packages: ${missing[*]}"
  if ((EUID != 0)); then as_root=(sudo); fi
  if ((EUID == 0)) || has sudo; then
    # One unreachable repository fails the update, and may not matter.
    "${as_root[@]}" apt-get update -qq >&2 || true
    if "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
      apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null; then return; fi
  fi
  die "cannot install system packages. Ask an administrator to run
  apt-get install ${missing[*]}
or, if you have them from elsewhere, set SHARDWAVE_NO_PACKAGES=1 (and CMAKE_PREFIX_PATH)."
}
