# A small quantising codec for speech at 8 kHz, with 50 frames of 8 codes a second. It has no discriminators, and
# trains in under three minutes on two cores. docs/recipes/codec.md lists the keys.
#   shardwave train codec-tiny-rvq data.source=FOLDER run.dir=FOLDER --nproc 2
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
  bottleneck: rvq
  codebooks: 8
  codebook_size: 64
  codebook_dim: 4
  quantizer_dropout: 0.5

discriminator:
  periods: []
  fft_sizes: []

loss:
  mel: 15
  commitment: 0.25
  codebook: 1
  mel_windows: [64, 256, 512]
  mel_bands: [10, 40, 80]

optimizer:
  lr: 3.0e-3

schedule:
  kind: cosine
  warmup: 0.95

train:
  steps: 3000

run:
  log_every: 200
  eval_every: 1000
  eval_batches: 16
  checkpoint_every: 500
  samples: 2
