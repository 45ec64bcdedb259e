# MeanAudio's meanaudio_s: MeanFlow at full size, which samples in one step. With model.heads=14 it is meanaudio_l.
# It takes the data keys of configs/flow.yaml, and starts from a run of that:
#   shardwave train flow-meanflow run.dir=runs/meanflow train.init_from=runs/flow data.source=...
# docs/recipes/flow.md lists the keys.
recipe: flow

data:
  global_batch_size: 32

model:
  objective: meanflow
  latent_dim: 20
  heads: 7
  head_size: 64
  joint_blocks: 4
  audio_blocks: 8
  text: stored
  text_tokens: 77
  text_dim: 1024
  pooled_text_dim: 512

loss:
  equal_times: 0.75
  guidance_w: 0.3
  guidance_k: 0.9

optimizer:
  lr: 1.0e-4
  eps: 1.0e-6

train:
  steps: 200000
  gpu_precision: bfloat16

run:
  samples: 256

sample:
  steps: 1
