# Eriksson and Åhman 2024, tables 16, 22, 26.
# distill.scale is the thesis' R times 512², as its KL is a sum over a patch's pixels and ours is their mean.
title: Teacher and student on 5 %
preset: thesis
seeds: 1
split: test
settings: {share: 0.05, epochs: 300}
runs:
  RGB: {method: supervised, published: 0.543}
  RGB teacher:
    method: control
    published: 0.545
    settings:
      epochs: 600
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 2.62
  five-band student:
    method: distill
    published: 0.558
    settings:
      epochs: 600
      distill.student: all-bands
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 2.62
  privileged teacher: {method: distill, published: 0.554, settings: {epochs: 600}}
groups:
  NIR classes: [6, 7, 8, 9, 12]
