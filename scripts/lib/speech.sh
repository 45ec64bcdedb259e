# shellcheck shell=bash disable=SC2154
# The demo's speech and its transcripts, from Debian's packages.

# Unpacks the package $1, and moves its file or folder $2 to $3.
fetch_from_package() {
  local package=$1 scratch=$deps/speech.partial
  has apt-get || die "the demo's speech is a Debian package; on this system, name a folder of your own audio"
  say "Fetching $package (voice: Allison Smith, CC BY-SA 3.0)"
  rm -rf "$scratch"
  mkdir -p "$scratch/lists/partial"
  # Package lists of its own need no root, and serve where the system's are missing or stale.
  local own_lists=(-o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch")
  (cd "$scratch" && { apt-get download "$package" ||
    { apt-get "${own_lists[@]}" update && apt-get "${own_lists[@]}" download "$package"; }; }) >"$deps/speech.log" 2>&1 ||
    die "cannot download $package (see $deps/speech.log); name a folder of your own audio"
  dpkg -x "$scratch"/*.deb "$scratch/files"
  mv "$scratch/files/$2" "$3"
  rm -rf "$scratch"
}

fetch_speech() { fetch_from_package asterisk-core-sounds-en-wav usr/share/asterisk/sounds/en_US_f_Allison "$1"; }

# Writes to $2 a manifest of the recordings in $1 that hold speech, with their transcripts.
list_transcripts() {
  local listing=$deps/speech-transcripts.txt.gz name text
  [[ -e $listing ]] ||
    fetch_from_package asterisk-core-sounds-en usr/share/doc/asterisk-core-sounds-en/core-sounds-en.txt.gz "$listing"
  {
    printf 'path\ttext\n'
    # What stands in brackets is not spoken: "[ascending tones]", "(3 seconds of silence)".
    zcat "$listing" | sed -E 's/\[[^]]*\]|\([^)]*\)|<[^>]*>//g; s/[[:space:]]+/ /g' | while read -r name text; do
      if [[ -n $text && -f $1/${name%:}.wav ]]; then printf '%s.wav\t%s\n' "${name%:}" "$text"; fi
    done
  } >"$2.partial"
  mv "$2.partial" "$2"
}
