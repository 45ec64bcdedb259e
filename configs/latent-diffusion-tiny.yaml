# A small DiT that turns semantic tokens into speech, in under two minutes on two cores. ENCODED has the columns
# `vae` (16 channels, 50 frames a second) and `semantic` (128 tokens), and CODEC is the run that encoded it.
#
#   shardwave train latent-diffusion-tiny data.source=ENCODED sample.codec=CODEC run.dir=RUN
#   shardwave sample RUN -o SAMPLES --count 8
#
# docs/recipes/latent-diffusion.md lists the keys.
recipe: latent-diffusion

data:
  seconds: 1.6
  by_duration: true
  global_batch_size: 16

model:
  io_channels: 16
  frame_rate: 50
  latent_scale: 1.6
  patch_size: 2
  embed_dim: 96
  depth: 3
  num_heads: 3
  global_cond_type: adaLN
  cond_dim: 32
  conditioners:
    semantic: {type: tokens, vocabulary: 128}
    seconds_start: {type: number, max_val: 80}
    seconds_total: {type: number, max_val: 80}
  input_concat_ids: [semantic]
  global_cond_ids: [seconds_start, seconds_total]

loss:
  mask_padding: true

optimizer:
  lr: 3.0e-3
  grad_clip: 1

schedule:
  kind: cosine
  warmup: 0.97

train:
  steps: 1500

run:
  log_every: 100
  eval_every: 500
  checkpoint_every: 500
  samples: 4

sample:
  steps: 30
  sigma_min: 0.05
  guidance: 1.5
