"""Run and study directories: records, logs, frames and locks. Does not import torch."""
