# The DiT of Stable Audio 2.0 (1,056,828,544 parameters), on stored latents of 64 channels at 44100/2048 frames a
# second. Semantic tokens take the place of its text encoder. They are joined to the latents frame by frame, which
# adds 1,867,776 parameters to the DiT; the conditioners have 3,543,040. Training needs 21 GB before activations.
#
#   shardwave train latent-diffusion data.source=dataset.json run.dir=RUN
#
# Set io_channels, frame_rate and vocabulary to the data's. docs/recipes/latent-diffusion.md lists the keys.
recipe: latent-diffusion

data:
  latent_column: vae
  global_batch_size: 8

model:
  io_channels: 64
  frame_rate: 21.533203125
  embed_dim: 1536
  depth: 24
  num_heads: 24
  project_cond_tokens: false
  diffusion_objective: v
  cond_dim: 768
  conditioners:
    semantic: {type: tokens, vocabulary: 4096}
    seconds_start: {type: number, max_val: 512}
    seconds_total: {type: number, max_val: 512}
  input_concat_ids: [semantic]
  cross_attention_cond_ids: [seconds_start, seconds_total]
  global_cond_ids: [seconds_start, seconds_total]

loss:
  cfg_dropout_prob: 0.1

optimizer:
  lr: 5.0e-5
  weight_decay: 1.0e-3

schedule:
  kind: inverse
  inverse_steps: 1_000_000
  inverse_power: 0.5
  warmup: 0.99

train:
  steps: 1_000_000
  seed: 42
  gpu_precision: float16

sample:
  sampler: dpmpp-2m-sde
  steps: 250
  guidance: 6
