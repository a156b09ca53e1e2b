"""Recipes, locks and the workspace that holds them."""
