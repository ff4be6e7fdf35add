site_name: smmk
exclude_docs: |
  *.py
  __pycache__/
hooks:
  - docs/hooks.py
nav:
  - index.md
  - vignettes/1_getting_started.md
  - By kind of data:
      - Networks: vignettes/2_networks.md
      - Signals: vignettes/3_signals.md
      - Clinical panels: vignettes/4_clinical_panels.md
      - Binary matrices: vignettes/5_binary_matrices.md
  - How it works:
      - The ladder: vignettes/6_the_ladder.md
      - Matrix kernels: vignettes/7_matrix_kernels.md
      - The theorems: vignettes/8_theorems.md
      - R and Python: vignettes/9_r_and_python.md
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
