# terratutor study herault/dataset.yaml -o families --plan benchmarks/families.yaml
title: The thesis' method families on Hérault
settings: {steps: 500, encoder: resnet18.a1_in1k}
runs:
  supervised:
  control:
  distill:
  soft distillation:
    method: distill
    settings: {distill.weight: 0.4, distill.teacher_temperature: 7, distill.student_temperature: 2}
  all-bands:
  naive:
  noise:
  multi-decoder:
  generate-two-step:
  generate-one-step:
