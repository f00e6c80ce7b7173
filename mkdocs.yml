site_name: pmca-sdp
site_description: Certified oracles and PMCA, pure exploration for linear bandits on continuous arms
site_dir: build/site
# The site then opens from a folder, with no server.
use_directory_urls: false
strict: true
exclude_docs: "*.py"
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [navigation.tabs, navigation.sections, navigation.footer, content.code.copy]
extra_css: [style.css]

nav:
  - Home: index.md
  - For researchers:
      - Tutorial: research-tutorial.md
      - Solve:
          - The oracles: oracles.md
          - Other questions: questions.md
          - The command line: command-line.md
          - The library: python.md
      - Trust:
          - Certificates: certificates.md
          - Exact proofs: proofs.md
          - Validation: validation.md
          - Benchmarks: benchmarks.md
      - Learn:
          - Learning online: online.md
          - Sweeps: sweeps.md
          - Optuna: optuna.md
  - For experimenters:
      - Tutorial: tutorial.md
      - From an old table: from-a-table.md
      - Run a study:
          - Studies: studies.md
          - Telling results: telling.md
          - Spreadsheets: tables.md
          - The verdict: verdict.md
          - Analysis and reports: analysis.md
      - Go further:
          - Limits: specifications.md
          - Responses as they come: responses.md
  - For both:
      - Problem files: problem-files.md
      - Factors, terms and costs: models.md
      - Classical designs: designs.md
      - Whole runs: whole-runs.md
      - When to stop: stopping.md
      - The first runs: first-runs.md
      - Architecture: architecture.md
  - API:
      - Problems: api/problems.md
      - Allocations: api/allocations.md
      - Oracles and proofs: api/oracles.md
      - Learning: api/learning.md
      - Studies: api/studies.md

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # As on GitHub, so that one link serves both.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [docs/docstrings.py]
            docstring_style: null
            filters: ["!^_"]
            members_order: source
            separate_signature: true
            show_signature_annotations: true
            show_bases: false
            show_source: false
            show_root_heading: true
            show_root_full_path: false
            show_symbol_type_heading: true
