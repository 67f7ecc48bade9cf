# Eriksson and Åhman 2024, tables 2, 3.
title: The value of the privileged bands
preset: thesis
seeds: 1
split: test
runs:
  RGB: {method: supervised, published: 0.579, settings: {epochs: 200}}
  five bands: {method: all-bands, published: 0.596, settings: {epochs: 200}}
  RGB, 5 %: {method: supervised, published: 0.543, settings: {share: 0.05, epochs: 300}}
  five bands, 5 %: {method: all-bands, published: 0.552, settings: {share: 0.05, epochs: 300}}
