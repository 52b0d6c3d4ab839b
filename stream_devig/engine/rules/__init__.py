"""What is worth an alert. A rule says what is true now, and `lifecycle` does the rest."""
