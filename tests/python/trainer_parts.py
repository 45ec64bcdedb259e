"""A small model whose loss is a mean over tokens, with its data and its Trainer."""

import torch
import transformers

import shardwave as sw
from shardwave.transformers import Trainer


def tokens_of(row):
    return {"labels": [1 + (row["row"] + place) % 7 for place in range(1 + row["row"] % 4)]}


def loader_of(manifest, **options):
    tokenize = sw.transforms.Map(tokens_of, processes=0)
    return sw.Loader(
        manifest, **{"global_batch_size": 5, "seconds": 0.1, "threads": 1, "transforms": [tokenize]} | options
    )


class Tagger(torch.nn.Module):
    """Like Whisper, it accepts num_items_in_batch and ignores it."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.linear = torch.nn.Linear(4, 8)

    def forward(self, audio, row, labels=None, mask=None, **others):
        assert mask is None
        assert others.keys() <= {"num_items_in_batch"}
        assert row.min() >= 0
        logits = self.linear(audio[:, 0, : 4 * labels.shape[1]].unflatten(1, (-1, 4)))
        loss = torch.nn.functional.cross_entropy(logits.transpose(1, 2), labels)
        return {"loss": loss, "logits": logits, "row": row}


def weights_of(model):
    return torch.cat([weight.detach().flatten() for weight in model.parameters()]).tolist()


def trainer_of(folder, train, held_out=None, model=None, collator=None, **options):
    plain = {"optim": "sgd", "learning_rate": 0.5, "lr_scheduler_type": "constant", "max_grad_norm": 0}
    args = transformers.TrainingArguments(str(folder), use_cpu=True, disable_tqdm=True, **plain | options)
    return Trainer(model or Tagger(), args, collator, train_dataset=train, eval_dataset=held_out)
