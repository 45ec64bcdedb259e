"""What the tests of labels in folders share."""

import numpy as np
import soundfile


def fill(root, files):
    """`files` has text or bytes for each name, or None for a clip."""
    for number, (name, content) in enumerate(files.items()):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            soundfile.write(root / name, np.arange(number, number + 800, dtype=np.int16), 8000)
        else:
            (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def metas_of(shardwave, source, *options):
    (split,) = shardwave.json("inspect", source, *options)["splits"].values()
    return [shardwave.json("show", source, "--row", row, *options)["metas"] for row in range(split["rows"])]
