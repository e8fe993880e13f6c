"""A mesh file or a built-in name becomes a solid in metres, made of convex parts."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
