# VALL-E's non-autoregressive model, of 140,617,728 parameters, for EnCodec's codes at 24 kHz and 6 kbit/s.
#   shardwave train nar data.source=CUTS.jsonl.gz data.codes_dir=FOLDER tokenizer.model=FILE run.dir=RUN
# docs/recipes/nar.md lists the keys.
recipe: nar

data:
  frame_rate: 75
  min_prompt_frames: 225
  # For one rank. Or unset it, and batch rows of like duration with global_batch_seconds.
  global_batch_size: 16
  replacement: true

tokenizer:
  sample_probability: 0.7
  alpha: 0.1

model:
  width: 1024
  layers: 12
  heads: 16
  head_size: 16
  feedforward: 4096
  text_vocabulary: 8192
  codebooks: 8
  codebook_size: 1024
  positions: 8192
  dropout: 0.1

optimizer:
  lr: 5.0e-4
  scale_by_ranks: true
  grad_clip: 1

schedule:
  kind: cosine
  warmup_steps: 32000

train:
  steps: 600000
  micro_batch_size: 8
  gpu_precision: float16

run:
  log_every: 1
  eval_every: 200
  eval_batches: 10
  checkpoint_every: 1000
