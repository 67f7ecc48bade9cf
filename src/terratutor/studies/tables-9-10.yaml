# Eriksson and Åhman 2024, tables 9, 10.
title: Zero out
preset: thesis
seeds: 1
split: test
runs:
  RGB: {method: supervised, published: 0.579, settings: {epochs: 200}}
  zero out: {method: noise, published: 0.577, settings: {epochs: 200}}
  RGB, 5 %: {method: supervised, published: 0.543, settings: {share: 0.05, epochs: 300}}
  zero out, 5 %: {method: noise, published: 0.543, settings: {share: 0.05, epochs: 300}}
