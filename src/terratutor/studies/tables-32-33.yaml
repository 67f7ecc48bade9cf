# Eriksson and Åhman 2024, tables 32, 33.
# distill.scale is the thesis' R times 512², as its KL is a sum over a patch's pixels and ours is their mean.
title: DeepLabV3 on ResNet-50
preset: thesis
seeds: 1
split: test
settings: {network: deeplabv3, encoder: resnet50.tv_in1k, loss: cross-entropy}
runs:
  RGB teacher, 5 %:
    method: control
    published: 0.496
    settings:
      share: 0.05
      epochs: 600
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 8.74
  five-band student, 5 %:
    method: distill
    published: 0.531
    settings:
      share: 0.05
      epochs: 600
      distill.student: all-bands
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 8.74
  privileged teacher, 5 %:
    method: distill
    published: 0.515
    settings:
      share: 0.05
      epochs: 600
      distill.student_temperature: 2
      distill.teacher_temperature: 7
      distill.scale: 13.11
  RGB teacher:
    method: control
    published: 0.592
    settings:
      epochs: 400
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 8.74
  five-band student:
    method: distill
    published: 0.588
    settings:
      epochs: 400
      distill.student: all-bands
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 8.74
  privileged teacher:
    method: distill
    published: 0.584
    settings:
      epochs: 400
      distill.student_temperature: 2
      distill.teacher_temperature: 7
      distill.scale: 13.11
