"""One module per operator: its function, its drop-in classes and its layers."""
