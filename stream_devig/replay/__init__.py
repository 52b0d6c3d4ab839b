"""The engine over files, at full speed."""
