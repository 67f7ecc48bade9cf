# Eriksson and Åhman 2024, table 6.
title: Satellite beside five bands
preset: thesis
seeds: 1
split: val
runs:
  five bands: {method: all-bands, published: 0.650, settings: {epochs: 200}}
  satellite: {method: satellite, published: 0.631, settings: {epochs: 200, inputs: [red, green, blue, nir, height]}}
  five bands, 5 %: {method: all-bands, published: 0.597, settings: {share: 0.05, epochs: 300}}
  satellite, 5 %:
    method: satellite
    published: 0.601
    settings:
      share: 0.05
      epochs: 300
      inputs: [red, green, blue, nir, height]
