# A small diffusion transformer on half a second of mono at 8 kHz. It trains in about two minutes on two cores.
#   shardwave train waveform-diffusion-tiny data.source=SOURCE run.dir=RUN
#   shardwave sample RUN --count 4 -o SAMPLES
recipe: waveform-diffusion

data:
  column: audio
  sample_rate: 8000
  channels: 1
  normalize: std
  global_batch_size: 8

model:
  in_channels: 1
  length: 4096
  patch_size: 64
  hidden_size: 128
  depth: 3
  num_heads: 4
  mlp_ratio: 2

diffusion:
  noise_schedule: linear
  likelihood: continuous

optimizer:
  lr: 2.0e-3
  beta2: 0.99
  grad_clip: 1

schedule:
  kind: cosine
  warmup_steps: 50

ema:
  decay: 0.99

train:
  steps: 2500

sample:
  respacing: 100

run:
  log_every: 100
  eval_every: 1250
  eval_batches: 32
  checkpoint_every: 500
  samples: 2
