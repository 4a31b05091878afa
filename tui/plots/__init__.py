"""Plotting in terminal cells: a canvas, palettes, axes, and the markers that several views share."""
