"""From a model file and imagery to a map: tiles, runtime, blending and blocks."""
