"""The views of the Training screen. To add one, create a module here and list its class in `registry`."""
