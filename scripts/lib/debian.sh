# shellcheck shell=bash disable=SC2154
# Data from Debian's packages, without root.

# Unpacks the package $1, and moves its file or folder $2 to $3. $4 says what to do if it cannot be had.
unpack_package() {
  local package=$1 scratch=$deps/$1.partial log=$deps/apt.log
  has apt-get || die "$package is a Debian package; on this system, $4"
  rm -rf "$scratch"
  mkdir -p "$scratch/lists/partial"
  # Package lists of its own need no root, and serve where the system's are missing or stale.
  local own_lists=(-o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch")
  (cd "$scratch" && { apt-get download "$package" ||
    { apt-get "${own_lists[@]}" update && apt-get "${own_lists[@]}" download "$package"; }; }) >"$log" 2>&1 ||
    die "cannot download $package (see $log); $4"
  dpkg -x "$scratch"/*.deb "$scratch/files"
  mv "$scratch/files/$2" "$3"
  rm -rf "$scratch"
}
