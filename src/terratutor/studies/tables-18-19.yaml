# Eriksson and Åhman 2024, tables 18, 19.
title: Generating the privileged bands, on 5 %
preset: thesis
seeds: 1
split: val
settings: {share: 0.05, epochs: 300}
runs:
  RGB: {method: supervised, published: 0.580}
  multi-decoder: {method: multi-decoder, published: 0.605}
  two steps: {method: generate-two-step, published: 0.586}
  one step: {method: generate-one-step, published: 0.585}
  multi-decoder, L1: {method: multi-decoder, published: 0.589, settings: {generation.loss: l1}}
  multi-decoder, KL: {method: multi-decoder, published: 0.563, settings: {generation.loss: kl}}
