"""Fit a servo's dynamics and delay to logs of it swinging a pendulum."""
