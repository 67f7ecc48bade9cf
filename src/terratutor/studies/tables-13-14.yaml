# Eriksson and Åhman 2024, tables 13, 14.
# distill.scale is the thesis' R times 512², as its KL is a sum over a patch's pixels and ours is their mean.
title: Temperatures and the representation loss, on 5 %
preset: thesis
seeds: 1
split: val
settings: {share: 0.05, epochs: 300}
runs:
  RGB teacher:
    method: control
    published: 0.599
    settings:
      epochs: 600
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 2.62
  temperatures 1 and 1:
    method: distill
    published: 0.600
    settings:
      epochs: 600
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 2.62
  temperatures 5 and 5:
    method: distill
    published: 0.617
    settings:
      epochs: 600
      distill.student_temperature: 5
      distill.teacher_temperature: 5
      distill.scale: 5.24
  temperatures 1 and 5:
    method: distill
    published: 0.611
    settings:
      epochs: 600
      distill.student_temperature: 1
      distill.teacher_temperature: 5
      distill.scale: 3.74
  temperatures 2 and 7: {method: distill, published: 0.623, settings: {epochs: 600}}
  representation kl: {method: distill, published: 0.597, settings: {epochs: 600, distill.representation: kl}}
  representation mse: {method: distill, published: 0.599, settings: {epochs: 600, distill.representation: mse}}
  representation cross-entropy:
    method: distill
    published: 0.607
    settings:
      epochs: 600
      distill.representation: cross-entropy
