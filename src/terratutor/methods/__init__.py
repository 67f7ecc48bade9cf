"""One file for each way of learning: its stages, what a step sees, and its loss."""
