site_name: terratutor
theme: {name: readthedocs, highlightjs: false}
strict: true
validation: {anchors: warn, omitted_files: warn}
extra_css: [tables.css]
hooks: [docs/hooks.py]
exclude_docs: "hooks.py\n__pycache__/"
nav:
  - Tutorial: index.md
  - Install: install.md
  - Jobs:
      - Training: training.md
      - Privileged bands: methods.md
      - Studies: studies.md
      - Weak labels: cleaning.md
      - Change: change.md
      - Accuracy: accuracy.md
      - Mapping at scale: mapping.md
  - Reference:
      - Data: data.md
      - Commands: commands.md
      - Model files: models.md
      - Python: python.md
      - Plug-ins: extending.md
      - Papers: papers.md
      - Architecture: architecture.md
      - Benchmarks: benchmarks.md
      - Limits: limits.md
