"""Robot hands: reading them, and deriving what the search, the audit and the trainer need to know."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
