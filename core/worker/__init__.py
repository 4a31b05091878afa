"""The worker process that trains for the app and the command line, and its client."""
