# Eriksson and Åhman 2024, table 4.
title: Which privileged band
preset: thesis
seeds: 1
split: val
settings: {epochs: 200}
runs:
  RGB: {method: supervised, published: 0.639}
  RGB and NIR: {method: all-bands, published: 0.651, settings: {privileged: nir}}
  RGB and height: {method: all-bands, published: 0.634, settings: {privileged: height}}
  five bands: {method: all-bands, published: 0.650}
