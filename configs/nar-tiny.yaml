# A small NAR model for 8 codebooks of 64 codes at 50 frames a second. It trains in about two minutes on two cores.
#   shardwave train nar-tiny data.source=ENCODED sample.codec=RVQ_RUN run.dir=RUN
#   shardwave sample RUN --count 4 -o SAMPLES
recipe: nar

data:
  min_prompt_frames: 25
  max_seconds: 5
  global_batch_seconds: 30
  batch_multiple: 2
  bucket_padding: 0.15

model:
  width: 96
  layers: 2
  heads: 2
  head_size: 24
  feedforward: 256
  text_vocabulary: 256
  codebooks: 8
  codebook_size: 64
  positions: 512
  dropout: 0.1
  share_code_table: false

optimizer:
  lr: 3.0e-3
  weight_decay: 0.1

schedule:
  kind: cosine
  warmup_steps: 50

train:
  steps: 2400

run:
  log_every: 100
  eval_every: 800
  eval_batches: 4
  checkpoint_every: 800
  samples: 2
