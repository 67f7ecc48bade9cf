"""Rules that clean weak labels between rounds of training, and the ranking of wrong ones."""
