"""Model inputs: column encoders, neighbourhood and pair features, and target leakage detection."""
