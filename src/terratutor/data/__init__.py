"""From a data set file to random crops: legend, layouts, splits, cache and sampling."""
