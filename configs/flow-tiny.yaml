# A small text-to-speech flow for two cores, on the columns `mean`, `std` and `text` that `shardwave encode` makes with
# the codec of codec-tiny-vae.yaml. docs/recipes/flow.md lists the keys.
#   shardwave train flow-tiny data.source=encoded run.dir=runs/flow sample.codec=runs/vae
#   shardwave sample runs/flow --prompt "Goodbye." -o heard
# To go on to MeanFlow, which samples in one step, train into another run.dir with these as well:
#   model.objective=meanflow train.init_from=runs/flow train.steps=400 optimizer.lr=1e-3
#   loss.time_mean=0.4 loss.time_scale=2 loss.equal_times=0.5 loss.adaptive_gamma=0.5
recipe: flow

data:
  # Whole short rows, so that the text says what is heard.
  max_seconds: 3
  global_batch_seconds: 16
  bucket_padding: 0.15
  # A small VAE leaves channels unused, whose mean hardly moves under their noise.
  statistics_of: draws

model:
  objective: flow_matching
  latent_dim: 16
  heads: 2
  head_size: 24
  ffn_width: 64
  joint_blocks: 1
  audio_blocks: 1
  text: learned
  text_tokens: 32
  text_dim: 32

optimizer:
  lr: 3.0e-3

schedule:
  kind: cosine
  warmup_steps: 50

train:
  steps: 1500

run:
  log_every: 100
  eval_every: 500
  eval_batches: 8
  checkpoint_every: 500
  samples: 8

sample:
  guidance: 1
  frames: 50
