"""The app's screens. They lay out widgets and delegate the work."""
