# A small NAR model that fills in Mimi's codebook 1, for some minutes of speech and two cores. Its tables of codes are
# Mimi's own, and do not change.
#   python examples/mimi_start.py mimi-start.safetensors
#   shardwave encode SPEECH ENCODED --codec hf://kyutai/mimi --codebooks 8
#   shardwave train nar-mimi data.source=ENCODED run.dir=RUN
recipe: nar

data:
  min_prompt_frames: 1
  max_seconds: 30
  global_batch_seconds: 100
  batch_multiple: 2
  bucket_padding: 0.15

model:
  width: 256
  layers: 1
  heads: 2
  head_size: 96
  feedforward: 512
  text_vocabulary: 256
  codebooks: 2
  codebook_size: 2048
  positions: 768
  dropout: 0.3
  share_code_table: false

optimizer:
  lr: 2.0e-3
  weight_decay: 0.1
  groups:
    tables: {match: ['audio_embedding.*', 'positional_*', 'prediction.*'], lr_scale: 0}

schedule:
  kind: cosine
  warmup_steps: 50

train:
  steps: 400
  init_from: mimi-start.safetensors

run:
  log_every: 100
  eval_every: 100
  eval_batches: 4
  checkpoint_every: 100
  samples: 2
