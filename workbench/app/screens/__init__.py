"""The full screens, and the dialogs over them."""
