# Eriksson and Åhman 2024, tables 30, 31.
# distill.scale is the thesis' R times 512², as its KL is a sum over a patch's pixels and ours is their mean.
title: UNetFormer
preset: thesis
seeds: 1
split: test
settings: {network: unetformer, encoder: swin_base_patch4_window7_224.ms_in22k_ft_in1k, weight_decay: 0.0001, loss: cross-entropy, distill.teacher_network: unet, distill.teacher_encoder: efficientnet_b4.ra2_in1k, distill.teacher_loss: dice}
runs:
  RGB teacher, 5 %:
    method: control
    published: 0.478
    settings:
      share: 0.05
      epochs: 600
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 8.74
  five-band student, 5 %:
    method: distill
    published: 0.506
    settings:
      share: 0.05
      epochs: 600
      distill.student: all-bands
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 8.74
  privileged teacher, 5 %:
    method: distill
    published: 0.490
    settings:
      share: 0.05
      epochs: 600
      distill.student_temperature: 2
      distill.teacher_temperature: 7
      distill.scale: 17.48
  RGB teacher:
    method: control
    published: 0.555
    settings:
      epochs: 400
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 8.74
  five-band student:
    method: distill
    published: 0.575
    settings:
      epochs: 400
      distill.student: all-bands
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 8.74
  privileged teacher:
    method: distill
    published: 0.568
    settings:
      epochs: 400
      distill.student_temperature: 2
      distill.teacher_temperature: 7
      distill.scale: 17.48
