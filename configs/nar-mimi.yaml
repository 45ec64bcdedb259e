# A small NAR model for the first 8 codebooks of Mimi, for some minutes of speech and two cores.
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
  codebooks: 8
  codebook_size: 2048
  positions: 768
  dropout: 0.3
  share_code_table: false
  share_prediction: false

optimizer:
  lr: 2.0e-3
  weight_decay: 0.1
  groups:
    tables: {match: ['audio_embedding.*', 'positional_*', 'prediction.*'], lr_scale: 0}

schedule:
  kind: cosine
  warmup_steps: 50

train:
  steps: 700
  init_strict: false

run:
  log_every: 100
  eval_every: 500
  eval_batches: 4
  checkpoint_every: 500
  samples: 2
