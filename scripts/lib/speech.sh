# shellcheck shell=bash disable=SC2154
# The demo's speech and its transcripts, from Debian's packages.

# shellcheck source=scripts/lib/debian.sh
source "$root/scripts/lib/debian.sh"

fetch_from_package() {
  say "Fetching $1 (voice: Allison Smith, CC BY-SA 3.0)"
  unpack_package "$@" "name a folder of your own audio"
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
