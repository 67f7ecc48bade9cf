# Eriksson and Åhman 2024, table 34.
# distill.scale is the thesis' R times 512², as its KL is a sum over a patch's pixels and ours is their mean.
title: NIR as the input and RGB as privileged, on 5 %
preset: thesis
seeds: 1
split: test
settings: {share: 0.05, inputs: nir, privileged: [red, green, blue]}
runs:
  NIR teacher:
    method: control
    published: 0.484
    settings:
      epochs: 600
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 2.62
  four-band student:
    method: distill
    published: 0.543
    settings:
      epochs: 600
      distill.student: all-bands
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 2.62
  privileged teacher:
    method: distill
    published: 0.485
    settings:
      epochs: 600
      distill.student_temperature: 2
      distill.teacher_temperature: 7
      distill.scale: 17.48
