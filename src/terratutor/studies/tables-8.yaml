# Eriksson and Åhman 2024, table 8.
title: Noise curricula on 5 %
preset: thesis
seeds: 1
split: val
settings: {share: 0.05, epochs: 300}
runs:
  RGB: {method: supervised, published: 0.580}
  pixel fade:
    method: noise
    published: 0.556
    settings:
      noise.kind: pixel-fade
      noise.by: image
      noise.schedule: linear
  image fade:
    method: noise
    published: 0.548
    settings:
      noise.kind: image-fade
      noise.by: image
      noise.schedule: linear
  fade by batch:
    method: noise
    published: 0.553
    settings:
      noise.kind: image-fade
      noise.by: batch
      noise.schedule: linear
  salt and pepper:
    method: noise
    published: 0.546
    settings:
      noise.kind: salt-and-pepper
      noise.by: image
      noise.schedule: linear
  salt and pepper by batch, sine:
    method: noise
    published: 0.542
    settings:
      noise.kind: salt-and-pepper
      noise.by: batch
      noise.schedule: sine
  salt and pepper by batch:
    method: noise
    published: 0.552
    settings:
      noise.kind: salt-and-pepper
      noise.by: batch
      noise.schedule: linear
  zero out: {method: noise, published: 0.585}
