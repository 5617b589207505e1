"""Choosing the clips most worth labelling, and the page that labels them."""
