# scripts/docs builds this site. It links the pages and the files that they name into docs_dir.
site_name: shardwave
docs_dir: build-docs/pages
site_dir: build-docs/site
use_directory_urls: false
exclude_docs: __pycache__/
strict: true
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}

# Its own highlighter would be loaded from the web, which a cluster may not reach.
theme: {name: readthedocs, highlightjs: false}
markdown_extensions: [{pymdownx.highlight: {noclasses: true}}, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

nav:
  - README.md
  - docs/tutorial.md
  - docs/concepts.md
  - docs/installing.md
  - Guides:
      - docs/guides/speech-recognition.md
      - docs/guides/music-and-stems.md
      - docs/guides/latents-and-tokens.md
      - docs/guides/cluster.md
      - docs/guides/object-store.md
      - docs/guides/migrating.md
  - Formats:
      - docs/datasets.md
      - docs/corpora.md
      - docs/audio.md
      - docs/folders.md
      - docs/manifests.md
      - docs/nested-json.md
      - docs/lhotse.md
      - docs/parquet.md
      - docs/tars.md
      - docs/zips.md
      - docs/arrays.md
      - docs/hdf5.md
      - docs/dataset-json.md
      - docs/shard-format.md
  - Loading:
      - docs/python.md
      - docs/frameworks.md
      - docs/loader.md
      - docs/order.md
      - docs/labels.md
      - docs/transforms.md
      - docs/options.md
      - docs/api.md
  - Storage:
      - docs/inspecting.md
      - docs/indexing.md
      - docs/cache.md
      - docs/object-stores.md
      - docs/prepare.md
      - docs/stage.md
      - docs/sizing.md
  - The trainer:
      - docs/training.md
      - docs/checkpoints.md
      - docs/monitoring.md
      - docs/clusters.md
      - docs/gpus.md
      - docs/sharded-training.md
      - docs/encoding.md
      - docs/pretrained.md
      - docs/recipes/codec.md
      - docs/recipes/latent-diffusion.md
      - docs/recipes/flow.md
      - docs/recipes/nar.md
      - docs/recipes/waveform-diffusion.md
  - The project:
      - docs/performance.md
      - docs/design.md
      - docs/contributing.md
      - CHANGELOG.md
