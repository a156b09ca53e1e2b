"""Recipes, locks and the workspace that contains them."""
