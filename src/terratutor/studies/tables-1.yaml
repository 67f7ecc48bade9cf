# Eriksson and Åhman 2024, table 1.
title: Loss function and network
preset: thesis
seeds: 1
split: val
settings: {epochs: 200}
runs:
  U-Net, cross-entropy: {method: all-bands, published: 0.642, settings: {loss: cross-entropy}}
  U-Net, Dice: {method: all-bands, published: 0.650}
  ResNet-50, cross-entropy:
    method: all-bands
    published: 0.626
    settings:
      network: deeplabv3
      encoder: resnet50.tv_in1k
      loss: cross-entropy
  ResNet-50, Dice: {method: all-bands, published: 0.635, settings: {network: deeplabv3, encoder: resnet50.tv_in1k}}
