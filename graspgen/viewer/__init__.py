"""The browser viewer. Needs the `view` extra."""
