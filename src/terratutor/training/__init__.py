"""The one training loop, and the export of what it learns."""
