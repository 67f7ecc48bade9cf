# Eriksson and Åhman 2024, tables 28, 29.
# distill.scale is the thesis' R times 512², as its KL is a sum over a patch's pixels and ours is their mean.
title: FCN-8s
preset: thesis
seeds: 1
split: test
settings: {network: fcn8s, loss: cross-entropy}
runs:
  RGB teacher, 5 %:
    method: control
    published: 0.405
    settings:
      share: 0.05
      epochs: 600
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 2.62
  five-band student, 5 %:
    method: distill
    published: 0.452
    settings:
      share: 0.05
      epochs: 600
      distill.student: all-bands
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 2.62
  privileged teacher, 5 %:
    method: distill
    published: 0.417
    settings:
      share: 0.05
      epochs: 600
      distill.student_temperature: 2
      distill.teacher_temperature: 7
      distill.scale: 4.03
  RGB teacher:
    method: control
    published: 0.507
    settings:
      epochs: 400
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 8.74
  five-band student:
    method: distill
    published: 0.521
    settings:
      epochs: 400
      distill.student: all-bands
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 8.74
  privileged teacher:
    method: distill
    published: 0.488
    settings:
      epochs: 400
      distill.student_temperature: 2
      distill.teacher_temperature: 7
      distill.scale: 13.11
