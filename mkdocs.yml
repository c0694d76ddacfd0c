site_name: graphetl
site_dir: out/site
theme: {name: readthedocs, highlightjs: false}  # its highlighting would come from another site
strict: true
hooks: [tools/site_hooks.py]
validation: {omitted_files: warn, absolute_links: warn, unrecognized_links: warn, anchors: warn}
nav:
  - README.md
  - Start:
      - concepts.md
      - tutorial.md
      - recommender.md
      - churn.md
  - Describe your data:
      - init.md
      - schema.md
      - files.md
      - times.md
      - relational.md
      - sampling.md
      - filters.md
  - Train and score:
      - training.md
      - loading.md
      - live.md
      - scoring.md
  - Run it well:
      - performance.md
      - scaling.md
      - storage.md
      - agl.md
  - Reference:
      - reference-commands.md
      - reference-python.md
      - reference-schema.md
      - format.md
      - CHANGELOG.md
  - Develop:
      - CONTRIBUTING.md
      - architecture.md
      - test-data.md
      - benchmarks/README.md
