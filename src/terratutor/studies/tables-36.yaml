# Eriksson and Åhman 2024, table 36.
title: Confidence on right and wrong pixels
preset: thesis
seeds: 1
split: val
runs:
  five bands: {method: all-bands, settings: {epochs: 200}}
  privileged teacher: {method: distill, settings: {epochs: 400}}
  five bands, 5 %: {method: all-bands, settings: {share: 0.05, epochs: 300}}
  privileged teacher, 5 %: {method: distill, settings: {share: 0.05, epochs: 600}}
