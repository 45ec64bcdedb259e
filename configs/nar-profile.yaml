# Profiles a step of the full-size NAR model, of 8 micro-batches of 8 rows, after two steps of warming up.
#   shardwave train nar-profile data.source=CUTS.jsonl.gz data.codes_dir=FOLDER tokenizer.model=FILE run.dir=RUN
# The last step is not profiled, so its time/step_s in metrics.jsonl is free of the profiler's cost.
recipe: nar

data:
  frame_rate: 75
  min_prompt_frames: 225
  global_batch_size: 64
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
  lr: 1.0e-5
  scale_by_ranks: true
  grad_clip: 0.2

schedule:
  kind: cosine
  warmup_steps: 32000

train:
  steps: 4
  micro_batch_size: 8
  gpu_precision: float16

profile:
  steps: [3]

run:
  log_every: 1
  eval_batches: 0
  samples: 0
