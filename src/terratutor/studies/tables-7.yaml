# Eriksson and Åhman 2024, table 7.
title: Withholding the privileged bands
preset: thesis
seeds: 1
split: val
settings: {epochs: 200}
runs:
  RGB: {method: supervised, published: 0.639}
  salt and pepper: {method: naive, published: 0.025, settings: {naive.fill: salt-and-pepper}}
  normal noise: {method: naive, published: 0.050, settings: {naive.fill: normal}}
  zero out: {method: naive, published: 0.377, settings: {naive.rescale: false}}
  rescaled zero out: {method: naive, published: 0.392}
