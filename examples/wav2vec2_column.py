"""Stores wav2vec 2.0 features as a column that is cropped together with the audio. It needs `transformers`.

python examples/wav2vec2_column.py speech/ data/speech-w2v     # or under torchrun, with a GPU for each rank
"""

import argparse
import os

import torch
import transformers

import shardwave

SAMPLE_RATE = 16_000
HOP = 320
WINDOW = 400


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("out")
    parser.add_argument(
        "--model", default="facebook/wav2vec2-base-960h", help="a name on the hub, or a folder"
    )
    parser.add_argument("--layer", type=int, default=6)
    args = parser.parse_args()

    device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu"
    extractor = transformers.AutoFeatureExtractor.from_pretrained(args.model)
    model = transformers.AutoModel.from_pretrained(args.model).to(device).eval()

    @torch.inference_mode()
    def features_of(dataset: shardwave.Dataset, row: int) -> torch.Tensor:
        audio = dataset.read(row, sample_rate=SAMPLE_RATE, channels=1)[0]
        samples = extractor(audio, sampling_rate=SAMPLE_RATE, return_tensors="pt").input_values
        # The model pads nothing. With these margins, frame i is centred on the i-th 20 ms, up to the last.
        margin = (WINDOW - HOP) // 2
        samples = torch.nn.functional.pad(samples, (margin, margin + -len(audio) % HOP))
        layers = model(samples.to(device), output_hidden_states=True).hidden_states
        features: torch.Tensor = layers[args.layer][0]
        return features.half()

    # A row at a time: this model normalises over time, so a batch's padding would change the values.
    left = shardwave.add_column(
        args.source,
        args.out,
        "wav2vec2",
        lambda dataset, rows: [features_of(dataset, row) for row in rows],
        made_by=f"{args.model}, layer {args.layer}",
        rate=SAMPLE_RATE / HOP,
        shard_rows=256,
    )
    if left == 0:
        with shardwave.Loader(
            args.out, batch_size=2, seconds=1.0, sample_rate=SAMPLE_RATE, channels=1, rank=0, world_size=1
        ) as loader:
            batch = loader.next_endless()
        print("audio", batch["audio"].shape, "wav2vec2", batch["wav2vec2"].shape, "from", batch["start_s"])


if __name__ == "__main__":
    main()
