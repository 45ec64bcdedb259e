# MeanAudio's fluxaudio_s: flow matching at full size, on stored latents and text features.
#   shardwave train flow run.dir=runs/flow data.source=train.tsv data.npz_dir=npz/train \
#       data.val_source=val.tsv data.val_npz_dir=npz/val data.test_source=test.tsv data.test_npz_dir=npz/test \
#       data.empty_text_features=empty_string_t5.pth data.empty_pooled_text=empty_string_clap_c.pth
# docs/recipes/flow.md lists the keys.
recipe: flow

data:
  global_batch_size: 256

model:
  objective: flow_matching
  latent_dim: 20
  heads: 7
  head_size: 64
  joint_blocks: 4
  audio_blocks: 8
  text: stored
  text_tokens: 77
  text_dim: 1024
  pooled_text_dim: 512

optimizer:
  lr: 1.0e-4
  eps: 1.0e-6

train:
  steps: 200000
  gpu_precision: bfloat16

run:
  samples: 256

sample:
  steps: 25
  guidance: 4.5
