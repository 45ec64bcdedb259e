# shellcheck shell=bash disable=SC2154
# The S3 server that the tests of object stores run against. Without it they are skipped.

seaweedfs_version=4.18

install_seaweedfs() {
  local tool prefix=$deps/seaweedfs
  # Running it shows that an earlier fetch was whole.
  if [[ $("$prefix/bin/weed" version 2>/dev/null) == *" $seaweedfs_version "* ]]; then return; fi
  tool=$(conda_tool)
  if [[ -z $tool ]]; then
    say "Going on without SeaweedFS, which needs micromamba, mamba or conda: the tests of S3 will be skipped"
    return
  fi
  say "Fetching SeaweedFS $seaweedfs_version from conda-forge into $prefix"
  mkdir -p "$deps"
  rm -rf "$prefix"
  "$tool" create -y -p "$prefix" -c conda-forge --override-channels "seaweedfs=$seaweedfs_version" \
    >"$deps/seaweedfs.log" 2>&1 || say "That failed (see $deps/seaweedfs.log): the tests of S3 will be skipped"
}
