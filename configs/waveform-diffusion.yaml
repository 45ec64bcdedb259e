# A diffusion transformer of 32,496,828 parameters for 60 s of three components at 100 Hz.
# Add data.source=FILE.h5 and run.dir=FOLDER to the command. docs/recipes/waveform-diffusion.md lists the keys.
recipe: waveform-diffusion

data:
  global_batch_size: 256
  normalize: none

model:
  in_channels: 3
  length: 6000
  patch_size: 10
  hidden_size: 384
  depth: 12
  num_heads: 6
  mlp_ratio: 4
  condition_slot_count: 0

diffusion:
  diffusion_steps: 1000
  noise_schedule: linear
  learn_sigma: true

optimizer:
  lr: 1.0e-4

ema:
  kind: fixed
  decay: 0.9999

train:
  epochs: 100
  micro_batch_size: 16
  gpu_precision: float16

sample:
  respacing: 250

run:
  interval_unit: epochs
  log_every: 1
  eval_every: 5
  checkpoint_every: 5
