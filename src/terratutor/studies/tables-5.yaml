# Eriksson and Åhman 2024, table 5.
title: Metadata beside five bands
preset: thesis
seeds: 1
split: val
runs:
  five bands: {method: all-bands, published: 0.650, settings: {epochs: 200}}
  metadata: {method: metadata, published: 0.650, settings: {epochs: 200, inputs: [red, green, blue, nir, height]}}
  five bands, 5 %: {method: all-bands, published: 0.597, settings: {share: 0.05, epochs: 300}}
  metadata, 5 %:
    method: metadata
    published: 0.615
    settings:
      share: 0.05
      epochs: 300
      inputs: [red, green, blue, nir, height]
