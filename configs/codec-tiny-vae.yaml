# A small VAE for speech at 8 kHz, with 50 latents of 16 channels a second. It has no discriminators, and trains
# in under three minutes on two cores. docs/recipes/codec.md lists the keys.
#   shardwave train codec-tiny-vae data.source=FOLDER run.dir=FOLDER --nproc 2
recipe: codec

data:
  sample_rate: 8000
  channels: 1
  seconds: 0.16
  global_batch_size: 4

model:
  encoder_dim: 8
  encoder_rates: [4, 5, 8]
  latent_dim: 64
  decoder_dim: 64
  decoder_rates: [8, 5, 4]
  vae_dim: 16

discriminator:
  periods: []
  fft_sizes: []

loss:
  mel: 15
  kl: 1.0e-3
  mel_windows: [64, 256, 512]
  mel_bands: [10, 40, 80]

optimizer:
  lr: 3.0e-3

schedule:
  kind: cosine
  warmup: 0.95

train:
  steps: 4000

run:
  log_every: 200
  eval_every: 1000
  eval_batches: 16
  checkpoint_every: 500
  samples: 2
