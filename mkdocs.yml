site_name: smmk
exclude_docs: |
  vignettes/*.py
  __pycache__/
nav:
  - index.md
  - Vignettes:
      - vignettes/1_getting_started.md
      - vignettes/2_the_ladder.md
      - vignettes/3_matrix_kernels.md
      - vignettes/4_probability_matrices.md
      - vignettes/5_network_study.md
      - vignettes/6_r_and_python.md
      - vignettes/7_theorems.md
      - vignettes/8_signals.md
      - vignettes/9_clinical_panel.md
  - Guide:
      - settings.md
      - inputs.md
      - inference.md
      - r.md
      - clusters.md
      - traceassist.md
  - Reference:
      - method.md
      - kernels.md
      - api.md
      - benchmarks.md
      - limits.md
      - architecture.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            force_inspection: true # the parameter lists are filled in at import
            inherited_members: true
            show_root_heading: true
            show_source: false
            show_bases: false
            filters: ["!^_", "!^set_.*_request$", "!^get_metadata_routing$"]
