"""Execute trials in this process, in a process pool or on a Ray cluster."""
