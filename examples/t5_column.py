"""Stores what T5's encoder makes of each row's text as a column. It needs `transformers`.

python examples/t5_column.py captions.jsonl data/captions-t5     # or under torchrun, with a GPU for each rank
"""

import argparse
import os

import torch
import transformers

import shardwave


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("out")
    parser.add_argument("--model", default="google-t5/t5-small", help="a name on the hub, or a folder")
    parser.add_argument("--max-tokens", type=int, default=128)
    args = parser.parse_args()

    device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu"
    tokenizer = transformers.AutoTokenizer.from_pretrained(args.model)
    model = transformers.T5EncoderModel.from_pretrained(args.model).to(device).eval()

    @torch.inference_mode()
    def encode(dataset: shardwave.Dataset, rows: range) -> list[torch.Tensor]:
        texts = [dataset.read(row, "text") for row in rows]
        tokens = tokenizer(
            texts, padding=True, truncation=True, max_length=args.max_tokens, return_tensors="pt"
        )
        states = model(**tokens.to(device)).last_hidden_state
        return [state[mask.bool()].half() for state, mask in zip(states, tokens.attention_mask, strict=True)]

    left = shardwave.add_column(
        args.source,
        args.out,
        "t5",
        encode,
        made_by=f"{args.model}, at most {args.max_tokens} tokens",
        batch_rows=32,
    )
    if left == 0:
        # Tokens do not run in the clip's time, so the column is padded and not cropped.
        with shardwave.Loader(
            args.out,
            columns=["audio", "t5", "text"],
            whole_columns=["t5", "text"],
            batch_size=2,
            seconds=1.0,
            sample_rate=16_000,
            channels=1,
            rank=0,
            world_size=1,
        ) as loader:
            batch = loader.next_endless()
        print("t5", batch["t5"].shape, "with lengths", batch["t5_length"], "for", batch["text"])


if __name__ == "__main__":
    main()
