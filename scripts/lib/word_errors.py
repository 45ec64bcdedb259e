"""Usage: word_errors.py SHARDWAVE FOLDER

Judges what `scripts/demo pretrained` has left in FOLDER, and writes word-errors.json there. The words that
whisper-tiny hears in a held-out recording count as the right ones, so that its own spelling and mistakes do
not count against the codec.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import soundfile
import soxr
import transformers

JUDGE = "openai/whisper-tiny"
CLIPS_AT_ONCE = 8
RATE = 16_000


class Judge:
    def __init__(self) -> None:
        library: Any = transformers
        library.logging.set_verbosity_error()
        library.logging.disable_progress_bar()
        self.processor = library.WhisperProcessor.from_pretrained(JUDGE)
        self.model = library.WhisperForConditionalGeneration.from_pretrained(JUDGE)

    def words_in(self, files: list[Path]) -> list[list[str]]:
        texts = []
        for first in range(0, len(files), CLIPS_AT_ONCE):
            sounds = [
                soxr.resample(*soundfile.read(file), RATE) for file in files[first : first + CLIPS_AT_ONCE]
            ]
            inputs = self.processor(sounds, sampling_rate=RATE, return_tensors="pt").input_features
            # Nobody speaks faster, and Whisper may repeat itself without end.
            most_tokens = 10 + 8 * max(map(len, sounds)) // RATE
            tokens = self.model.generate(inputs, language="en", max_new_tokens=most_tokens)
            texts += self.processor.batch_decode(tokens, skip_special_tokens=True)
        return [re.findall(r"[\w']+", text.lower()) for text in texts]


def word_errors(right: list[str], heard: list[str]) -> int:
    """The edit distance, but at most all of the clip's words, so that no runaway outweighs the rest."""
    costs = list(range(len(heard) + 1))
    for word in right:
        before, costs = costs, [costs[0] + 1]
        for i, other in enumerate(heard):
            costs.append(min(before[i] + (word != other), before[i + 1] + 1, costs[i] + 1))
    return min(costs[-1], len(right))


def main() -> None:
    shardwave, folder = sys.argv[1], Path(sys.argv[2])
    lines = [json.loads(line) for line in (folder / "filled/samples.jsonl").read_text().splitlines()]
    (folder / "recordings").mkdir(exist_ok=True)
    recordings = [folder / f"recordings/{line['row']}.wav" for line in lines]
    for line, file in zip(lines, recordings, strict=True):
        command = [shardwave, "show", str(folder / "speech"), "--split=val", f"--row={line['row']}"]
        subprocess.run([*command, "-o", file], check=True, stdout=subprocess.DEVNULL)
    versions = {
        "codebook 0 alone": [folder / f"codebook-0/{line['row']}-codec.wav" for line in lines],
        "with the model's codebook 1": [folder / f"filled/{i}-sample.wav" for i in range(len(lines))],
        "all 8 true codebooks": [folder / f"filled/{i}-original.wav" for i in range(len(lines))],
    }
    judge = Judge()
    right = judge.words_in(recordings)
    words = sum(map(len, right))
    shares = {
        name: sum(map(word_errors, right, judge.words_in(files))) / words for name, files in versions.items()
    }
    report = {"judge": JUDGE, "clips": len(lines), "words": words, "word_errors": shares}
    (folder / "word-errors.json").write_text(json.dumps(report, indent=2) + "\n")
    print(f"Wrong words among the {words} of {len(lines)} held-out clips:")
    for name, share in shares.items():
        print(f"  {name:30}{share:4.0%}")


if __name__ == "__main__":
    main()
