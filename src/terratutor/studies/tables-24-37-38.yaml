# Eriksson and Åhman 2024, tables 24, 37, 38.
# distill.scale is the thesis' R times 512², as its KL is a sum over a patch's pixels and ours is their mean.
title: Ensembles on 5 %
preset: thesis
seeds: 1
split: test
runs:
  RGB: {method: supervised, settings: {share: 0.05, epochs: 300}}
  RGB teacher: {method: control, settings: {share: 0.05, epochs: 600}}
  RGB teacher, UNetFormer:
    method: control
    settings:
      share: 0.05
      epochs: 600
      network: unetformer
      encoder: swin_base_patch4_window7_224.ms_in22k_ft_in1k
      weight_decay: 0.0001
      loss: cross-entropy
      distill.teacher_network: unet
      distill.teacher_encoder: efficientnet_b4.ra2_in1k
      distill.teacher_loss: dice
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 8.74
  zero out: {method: noise, settings: {share: 0.05, epochs: 300}}
  multi-decoder: {method: multi-decoder, settings: {share: 0.05, epochs: 300}}
  privileged teacher: {method: distill, settings: {share: 0.05, epochs: 600}}
  teacher on NIR and height: {method: distill, settings: {share: 0.05, epochs: 600, distill.teacher: privileged}}
  multi-decoder student:
    method: distill
    settings:
      share: 0.05
      epochs: 600
      distill.student: multi-decoder
      loss: dice+cross-entropy
      distill.teacher_loss: dice
  metadata student: {method: distill, settings: {share: 0.05, epochs: 600, distill.student: metadata}}
  privileged teacher, UNetFormer:
    method: distill
    settings:
      share: 0.05
      epochs: 600
      network: unetformer
      encoder: swin_base_patch4_window7_224.ms_in22k_ft_in1k
      weight_decay: 0.0001
      loss: cross-entropy
      distill.teacher_network: unet
      distill.teacher_encoder: efficientnet_b4.ra2_in1k
      distill.teacher_loss: dice
      distill.student_temperature: 2
      distill.teacher_temperature: 7
      distill.scale: 17.48
  five bands: {method: all-bands, settings: {share: 0.05, epochs: 300}}
  NIR and height: {method: supervised, settings: {share: 0.05, epochs: 300, inputs: [nir, height]}}
  five bands and metadata:
    method: metadata
    settings:
      share: 0.05
      epochs: 300
      inputs: [red, green, blue, nir, height]
  five-band student: {method: distill, settings: {share: 0.05, epochs: 600, distill.student: all-bands}}
  five-band metadata student:
    method: distill
    settings:
      share: 0.05
      epochs: 600
      inputs: [red, green, blue, nir, height]
      distill.student: metadata
      loss: dice+cross-entropy+focal
      distill.teacher_loss: dice
  five-band UNetFormer:
    method: distill
    settings:
      share: 0.05
      epochs: 600
      distill.student: all-bands
      network: unetformer
      encoder: swin_base_patch4_window7_224.ms_in22k_ft_in1k
      weight_decay: 0.0001
      loss: cross-entropy
      distill.teacher_network: unet
      distill.teacher_encoder: efficientnet_b4.ra2_in1k
      distill.teacher_loss: dice
      distill.student_temperature: 1
      distill.teacher_temperature: 1
      distill.scale: 8.74
ensembles:  # members that had no teacher are softened by a temperature of 2
  RGB ensemble:
    RGB: 2
    RGB teacher: 1
    RGB teacher, UNetFormer: 1
  LUPI ensemble:
    RGB: 2
    RGB teacher: 1
    RGB teacher, UNetFormer: 1
    zero out: 2
    multi-decoder: 2
    privileged teacher: 1
    teacher on NIR and height: 1
    multi-decoder student: 1
    metadata student: 1
    privileged teacher, UNetFormer: 1
  privileged ensemble:
    RGB: 2
    RGB teacher: 1
    RGB teacher, UNetFormer: 1
    zero out: 2
    multi-decoder: 2
    privileged teacher: 1
    teacher on NIR and height: 1
    multi-decoder student: 1
    metadata student: 1
    privileged teacher, UNetFormer: 1
    five bands: 2
    NIR and height: 2
    five bands and metadata: 2
    five-band student: 1
    five-band metadata student: 1
    five-band UNetFormer: 1
