site_name: smmk
exclude_docs: |
  *.py
  __pycache__/
hooks:
  - docs/hooks.py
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
      - matrices.md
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
