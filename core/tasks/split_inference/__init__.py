"""Evidence in the data that decides the default split: times, groups, duplicates and covariate shift."""
