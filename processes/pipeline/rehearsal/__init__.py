"""Tries unsaved definitions on kept inputs, beside the present ones. Nothing here has an effect."""
