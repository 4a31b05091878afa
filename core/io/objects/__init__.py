"""Convert in-memory Python objects. Types are detected by package name, so those packages are not imported."""
