"""An RM65 arm with a parallel gripper takes a drawer by its handle and pulls it open."""
