"""Exports of a run or a study. `catalog` lists them."""
