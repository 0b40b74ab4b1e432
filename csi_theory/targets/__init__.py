"""What a user names: a built-in task, a Python file, and data files."""
