# Eriksson and Åhman 2024, tables 11, 12.
# distill.scale is the thesis' R times 512², as its KL is a sum over a patch's pixels and ours is their mean.
title: The teacher's bands and its loss, on 5 %
preset: thesis
seeds: 1
split: val
settings: {share: 0.05, epochs: 300}
runs:
  RGB: {method: supervised, published: 0.580}
  five bands: {method: all-bands, published: 0.597}
  RGB teacher:
    method: control
    published: 0.599
    settings:
      epochs: 600
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 2.62
  five-band student:
    method: distill
    published: 0.639
    settings:
      epochs: 600
      distill.student: all-bands
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 2.62
  KL:
    method: distill
    published: 0.600
    settings:
      epochs: 600
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 2.62
  KL, privileged bands alone:
    method: distill
    published: 0.601
    settings:
      epochs: 600
      distill.teacher: privileged
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 2.62
  MSE:
    method: distill
    published: 0.600
    settings:
      epochs: 600
      distill.loss: mse
      distill.student_temperature: 1
      distill.teacher_temperature: 1
  cross-entropy:
    method: distill
    published: 0.597
    settings:
      epochs: 600
      distill.loss: cross-entropy
      distill.student_temperature: 1
      distill.teacher_temperature: 1
