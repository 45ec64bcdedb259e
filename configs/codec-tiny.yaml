# A small DAC-VAE for mono at 8 kHz that trains in about three minutes on two cores.
# Add data.source=FOLDER and run.dir=FOLDER to the command. docs/recipes/codec.md lists the keys.
recipe: codec

data:
  sample_rate: 8000
  channels: 1
  seconds: 0.256
  global_batch_size: 8

model:
  encoder_dim: 8
  encoder_rates: [4, 4]
  latent_dim: 32
  vae_dim: 8
  decoder_dim: 32
  decoder_rates: [4, 4]

discriminator:
  periods: [2, 3]
  period_widths: [8, 16, 16]
  fft_sizes: [256]
  band_edges: [0, 0.25, 1]
  band_width: 4

loss:
  mel: 15
  # Mel distances ignore phase. A short run finds it much sooner when the samples are compared too.
  waveform: 100
  kl: 1.0e-4
  feature: 2
  adversarial: 1
  mel_windows: [32, 128, 512]
  mel_bands: [5, 20, 80]

optimizer:
  lr: 3.0e-3
  discriminator_lr: 2.0e-3

schedule:
  kind: cosine
  warmup: 0.95

train:
  steps: 1600

run:
  log_every: 100
  eval_every: 400
  eval_batches: 16
  checkpoint_every: 200
  samples: 2
