# Eriksson and Åhman 2024, tables 15, 17, 23, 27.
title: Teacher and student
preset: thesis
seeds: 1
split: test
runs:
  RGB: {method: supervised, published: 0.579, settings: {epochs: 200}}
  RGB teacher: {method: control, published: 0.588, settings: {epochs: 400}}
  five-band student: {method: distill, published: 0.607, settings: {epochs: 400, distill.student: all-bands}}
  privileged teacher: {method: distill, published: 0.606, settings: {epochs: 400}}
groups:
  NIR classes: [6, 7, 8, 9, 12]
