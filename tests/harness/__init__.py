"""What the tests share. Only framework.py needs MindSpore."""
