# Eriksson and Åhman 2024, tables 20, 21.
title: Multi-decoder
preset: thesis
seeds: 1
split: test
runs:
  RGB: {method: supervised, published: 0.579, settings: {epochs: 200}}
  multi-decoder: {method: multi-decoder, published: 0.574, settings: {epochs: 200}}
  RGB, 5 %: {method: supervised, published: 0.543, settings: {share: 0.05, epochs: 300}}
  multi-decoder, 5 %: {method: multi-decoder, published: 0.532, settings: {share: 0.05, epochs: 300}}
