"""Tracing: replays the step of a small problem without Python and autograd overhead."""
