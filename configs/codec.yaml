# A DAC-VAE for stereo at 48 kHz with 25 latent frames a second: 388,630,148 parameters, and 42,519,760 more in
# the discriminators. Add data.source=FOLDER and run.dir=FOLDER to the command. docs/recipes/codec.md lists the keys.
recipe: codec

data:
  sample_rate: 48000
  channels: 2
  seconds: 1.0
  global_batch_size: 16

model:
  encoder_dim: 128
  encoder_rates: [2, 3, 5, 8, 8]
  latent_dim: 128
  vae_dim: 128
  decoder_dim: 2048
  decoder_rates: [8, 8, 5, 3, 2]

discriminator:
  periods: [2, 3, 5, 7, 11]
  period_widths: [32, 128, 512, 1024, 1024]
  fft_sizes: [2048, 1024, 512]
  band_edges: [0, 0.1, 0.25, 0.5, 0.75, 1]
  band_width: 32

loss:
  mel: 15
  kl: 1.0e-4
  feature: 2
  adversarial: 1
  mel_windows: [32, 64, 128, 256, 512, 1024, 2048]
  mel_bands: [5, 10, 20, 40, 80, 160, 320]

optimizer:
  lr: 1.5e-4
  grad_clip: 10
  discriminator_lr: 3.0e-4
  discriminator_grad_clip: 1000
  beta1: 0.8
  beta2: 0.99

schedule:
  kind: inverse
  warmup: 0.999
  inverse_steps: 200000
  inverse_power: 0.5

train:
  steps: 100000
  gpu_precision: bfloat16

run:
  log_every: 25
  eval_every: 2000
  eval_on_training: true
  checkpoint_every: 2000
