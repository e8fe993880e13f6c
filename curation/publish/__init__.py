"""Publish grasp sets and curated datasets to the Hugging Face Hub. Nothing else in graspgen uploads."""
