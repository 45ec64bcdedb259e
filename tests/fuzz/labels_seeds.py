"""Usage: labels_seeds.py FOLDER

Writes inputs for the fuzz target `labels`, whose first byte chooses the parser.
"""

import sys
from pathlib import Path

SEEDS = [
    b"\0flac -c -d -s 'a b.flac' |\nsox a.wav -t wav - |\nffmpeg -v 8 -i a.m4a -f wav - |\n",
    b"\0sph2pipe -f wav -p -c 1 a.sph |\r\n/data/a.wav\nraw.ark:12\n",
    b'\1LJ001-0001|"One, 1|one\nLJ001-0002|two\n',
    b'\2{"text": "one", "snr": NaN, "path": ["a", {"b": 1}]}',
    b"\3stems:\n  S00: &a {inst_class: Bass, n: 33}\n  S01: *a\nlist: [1, '2', null]\n",
    b"\4{top}/**/{a}_*-{b}.wav\nwav/x/one_two-three.wav",
    b"\5wav/id1/v/a_mic1.wav\ntxt/id1/v/a.txt\nx/mix.wav\nx/mix.original.txt\ny/b.wav\ny/wav.scp\nc.wav\ny/text",
    b"\6rec 0.25 1.5\nrec\t1,5 -1 1\n",
]

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS):
        (folder / f"seed-{number}").write_bytes(seed)
